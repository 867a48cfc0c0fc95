//! From the IR to [`Sheet`]s: rows of text whose words know what they are. Every form is rendered from these.

mod body;
mod declaration;
mod globals;
mod inst;
mod module;
mod names;
mod sheet;

pub(super) use body::lay_out_func;
pub(super) use declaration::Escaped;
use declaration::Quoted;
pub(super) use globals::{Globals, MISSING, Notation, ShortNames};
pub(super) use inst::{exit_word, plain_node, test};
pub(super) use module::lay_out_declarations;
pub(super) use names::{Names, ValueNames};
pub(super) use sheet::{HANG, INDENT, Key, Local, MAX_INDENT, Row, Sheet, Style};
