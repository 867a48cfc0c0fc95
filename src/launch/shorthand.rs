//! Arguments in the few characters that a command line has room for.

use std::path::Path;

use super::random::Random;
use super::{Arg, Buffer, Contents, DataType, Launch, Scalar, mistake, npy};
use crate::ir::VarDef;
use crate::isa::ScalarType;
use crate::{Diagnostic, Error, Module};

impl Launch {
    /// Adds the next arguments, and the buffers that they describe, from text such as `ptxt run --arg` takes.
    ///
    /// | Text | Argument |
    /// | --- | --- |
    /// | `7`, `2.5` | a number of the type of the parameter, which is why this takes the module |
    /// | `f16:2.5` | a number of that type |
    /// | `f32[100]` | a pointer to 100 zeros |
    /// | `f32[100]:1.5`, `f32[100]:-4..4`, `f32[100]:random` | to that number, to random integers, or to any random numbers |
    /// | `x.npy` | to a NumPy array |
    /// | `x=f32[100]`, `x=data.npy` | the same, with a name for the buffer in place of `arg0`, `arg1`.. |
    /// | `@x` | a pointer to the buffer `x` of another argument |
    /// | `s32:1,f32[8]` | a struct |
    ///
    /// `seed` decides the numbers of all the random buffers.
    ///
    /// # Errors
    /// If the module lacks the kernel, a text is none of these, or an array's header cannot be read.
    pub fn with_parsed_args(
        mut self,
        module: &Module,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        seed: u64,
    ) -> Result<Self, Error> {
        let mut params =
            module.func(self.kernel_in(module)?).params().skip(self.args.len()).map(|(_, def)| def);
        let mut seeds = Random::new(seed);
        for text in texts {
            let (number, param) = (self.args.len(), params.next());
            let context =
                |error: Error| error.diagnostics()[0].clone().prefixed(&format!("argument {number}"));
            let mut field =
                |text, name, param| self.parse_arg(text, name, param, seeds.bits()).map_err(context);
            let texts = split_fields(text.as_ref());
            let arg = if texts.len() > 1 {
                let fields =
                    (0..).zip(texts).map(|(index, text)| field(text, format!("arg{number}_{index}"), None));
                Arg::Struct(fields.collect::<Result<_, _>>()?)
            } else {
                field(text.as_ref(), format!("arg{number}"), param)?
            };
            self.args.push(arg);
        }
        Ok(self)
    }

    fn parse_arg(
        &mut self,
        text: &str,
        name: String,
        param: Option<&VarDef>,
        seed: u64,
    ) -> Result<Arg, Error> {
        let (name, text) =
            text.split_once('=').filter(|(name, _)| !name.contains('/')).unwrap_or((&name, text));
        if let Some(other) = text.strip_prefix('@') {
            return Ok(Arg::pointer(other));
        }
        let buffer = match text.split_once('[') {
            _ if npy::is_array(Path::new(text)) => Buffer::from_npy(name, text)?,
            Some((ty, rest)) => parse_buffer(name, ty.parse()?, rest, seed)?,
            None => return Ok(parse_scalar(text, param)?.into()),
        };
        self.buffers.push(buffer);
        Ok(Arg::pointer(name))
    }
}

/// Splits at the commas outside brackets.
fn split_fields(text: &str) -> Vec<&str> {
    let mut is_inside = false;
    text.split(|c| {
        is_inside = c == '[' || is_inside && c != ']';
        c == ',' && !is_inside
    })
    .collect()
}

/// `rest` follows the `[`.
fn parse_buffer(name: &str, ty: DataType, rest: &str, seed: u64) -> Result<Buffer, Diagnostic> {
    let malformed =
        || mistake(format!("`{ty}[{rest}` is not like `{ty}[100]`, `{ty}[100]:1` or `{ty}[100]:0..9`"));
    let (count, contents) = rest.split_once(']').ok_or_else(malformed)?;
    let random = |min, max, scale| Contents::Random { min, max, scale, seed };
    let contents = match contents.strip_prefix(':') {
        None if contents.is_empty() => Contents::Fill(0),
        None => return Err(malformed()),
        Some("random") if ty.is_float() => random(-(1 << 23), 1 << 23, 0.5f64.powi(23)),
        Some("random") => random(i64::MIN, i64::MAX, 1.0),
        Some(text) => match text.split_once("..").map(|(min, max)| (min.parse(), max.parse())) {
            Some((Ok(min), Ok(max))) => random(min, max, 1.0),
            Some(_) => return Err(malformed().with_help("the ends of a range are integers, also for floats")),
            None => Contents::Repeat(Scalar::parse(ty, text)?),
        },
    };
    Ok(Buffer::new(name, ty, count.parse().map_err(|_| malformed())?, contents))
}

/// Reads `type:number`, or a number of the type of `param`.
pub(crate) fn parse_scalar(text: &str, param: Option<&VarDef>) -> Result<Scalar, Diagnostic> {
    if let Some((ty, text)) = text.split_once(':') {
        return Scalar::parse(ty.parse()?, text);
    }
    let declared =
        param.map(VarDef::ty).filter(|ty| ty.dimensions.is_empty()).and_then(|ty| ty.element.data());
    let declared: ScalarType = declared.map(|ty| ty.scalar()).ok_or_else(|| {
        let help = format!(
            "give one argument for each parameter, and a struct's fields with types, as in `s32:{text}`"
        );
        mistake(format!("the type of `{text}` is not known")).with_help(help)
    })?;
    // Compilers declare signed parameters as unsigned, and some declare floats as bits.
    let looks_like_float = text.starts_with("0f")
        || text.starts_with("0d")
        || text.parse::<i128>().is_err() && text.parse::<f64>().is_ok();
    let kind = match () {
        () if declared.is_float() || declared.is_bits() && looks_like_float => 'f',
        () if declared.is_signed() || text.starts_with('-') => 's',
        () => 'u',
    };
    Scalar::parse(format!("{kind}{}", declared.bits()).parse()?, text).map_err(|error| {
        match declared.bits() {
            64 => error
                .with_help("for a pointer, give a buffer such as `f32[100]`, or a file that ends in `.npy`"),
            _ => error,
        }
    })
}
