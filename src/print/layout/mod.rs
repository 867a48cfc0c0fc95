//! From the IR to [`Sheet`]s: rows of text whose words know what they are. Every form is rendered from these.

mod body;
mod declaration;
mod escape;
mod globals;
mod inst;
mod module;
mod names;
mod sheet;
mod short_names;

pub(super) use body::lay_out_func;
pub(crate) use escape::Escaped;
pub(super) use globals::{Globals, MISSING, Notation};
pub(super) use inst::{case, cases, exit_word, plain_node, test, tested};
pub(super) use module::lay_out_declarations;
pub(super) use names::{Names, ValueNames};
pub(super) use sheet::{HANG, INDENT, Key, Local, MAX_INDENT, Row, Sheet, Style};
pub(super) use short_names::{ShortNames, short_names};
