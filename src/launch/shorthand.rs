//! Arguments in the few characters that a command line has room for.

use std::path::Path;

use super::param_type::{KernelParam, Reading};
use super::random::Random;
use super::{Arg, Buffer, Compare, Contents, DataType, Launch, Scalar, TensorMap, mistake, npy};
use crate::ir::{Var, VarDef};
use crate::isa::ScalarType;
use crate::{Diagnostic, Error, Module};

/// This keeps a struct of many fields linear.
const MOST_COMMAS_IN_PATH: usize = 64;

impl Launch {
    /// Adds the next arguments, and the buffers that they describe, from text such as `ptxt run --arg` takes.
    ///
    /// | Text | Argument |
    /// | --- | --- |
    /// | `7`, `2.5` | a number of the type of the parameter, which is why this takes the module |
    /// | `f16:2.5` | a number of that type |
    /// | `f32[100]` | a pointer to 100 zeros |
    /// | `f32[100]:1.5`, `f32[100]:-4..4`, `f32[100]:random` | to that number, to random integers, or to any random numbers |
    /// | `u8[100]:ignore` | to scratch space, which is never compared |
    /// | `x.npy` | to a NumPy array |
    /// | `x=f32[100]`, `x=data.npy` | the same, with a name for the buffer in place of `arg0`, `arg1`.. |
    /// | `@x` | a pointer to the buffer `x` of another argument |
    /// | `s32:1,f32[8]` | a struct |
    /// | `tensor_map:x=f16[4096] dims=64,64 box=64,8` | a [tensor map](TensorMap) of any such buffer |
    ///
    /// For a parameter that is declared as bits, the kernel's use of it decides between an integer and a float.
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
        let kernel = self.kernel_in(module)?;
        let mut seeds = Random::new(seed);
        for text in texts {
            let number = self.args.len();
            let param = Some(KernelParam { module, kernel, index: number, is_compared: false });
            let context =
                |error: Error| error.diagnostics()[0].clone().prefixed(&format!("argument {number}"));
            let mut field =
                |text, name, param| self.parse_arg(text, name, param, seeds.bits()).map_err(context);
            let texts = split_fields(text.as_ref());
            let arg = if let Some(text) = text.as_ref().strip_prefix("tensor_map:") {
                // A path may have spaces too.
                let is_key = |&(at, _): &(usize, _)| {
                    text[at..].split_whitespace().next().is_some_and(|word| word.contains('='))
                };
                let (buffer, keys) =
                    text.split_at(text.match_indices(' ').find(is_key).map_or(text.len(), |it| it.0));
                let buffer = field(buffer, format!("arg{number}"), None)?;
                parse_tensor_map(&buffer, keys).map_err(|error| context(error.into()))?
            } else if texts.len() > 1 {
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
        param: Option<KernelParam<'_>>,
        seed: u64,
    ) -> Result<Arg, Error> {
        let (name, text) = split_name(text).unwrap_or((&name, text));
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

/// The `x` and the rest of `x=..`, unless that `=` is part of a path.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    text.split_once('=').filter(|(name, _)| is_name(name) && !is_array_file(text))
}

fn is_array_file(text: &str) -> bool {
    npy::is_array(Path::new(text)) && Path::new(text).is_file()
}

/// Splits at the commas that are neither inside brackets nor part of the path of an array that exists.
fn split_fields(mut text: &str) -> Vec<&str> {
    let mut fields = Vec::new();
    loop {
        let ends = || text.match_indices(',').map(|(at, _)| at).chain([text.len()]);
        let names_file =
            |&end: &usize| is_array_file(split_name(&text[..end]).map_or(&text[..end], |(_, path)| path));
        let is_outside = |&end: &usize| text[..end].rfind('[') <= text[..end].rfind(']');
        let end = (ends().take(MOST_COMMAS_IN_PATH).filter(names_file).last())
            .or_else(|| ends().find(is_outside))
            .unwrap_or(text.len());
        fields.push(&text[..end]);
        let Some(rest) = text.get(end + 1..) else { return fields };
        text = rest;
    }
}

/// `keys` are those of a launch file, as `key=value` or `key=1,2`, with spaces between them.
fn parse_tensor_map(buffer: &Arg, keys: &str) -> Result<Arg, Diagnostic> {
    let help = "write it like `tensor_map:x=f16[4096]:random dims=64,64 box=64,8 swizzle=128B`";
    let malformed = |why: String| mistake(format!("not a tensor map: {why}")).with_help(help);
    let mut json =
        serde_json::json!({"buffer": buffer.buffer().ok_or_else(|| malformed("it has no buffer".into()))?});
    for word in keys.split_whitespace() {
        let (key, value) = word.split_once('=').ok_or_else(|| malformed(format!("`{word}` has no `=`")))?;
        if !json[key].is_null() {
            return Err(malformed(format!("`{key}` is given twice")));
        }
        let text = if key == "offset" || key == "im2col" { value.to_owned() } else { format!("[{value}]") };
        json[key] = serde_json::from_str(&text).unwrap_or_else(|_| value.into());
    }
    TensorMap::from_value(&json).map(|map| Arg::TensorMap(map.into())).map_err(|error| error.with_help(help))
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
        Some("ignore") => {
            return Ok(parse_buffer(name, ty, &format!("{count}]"), seed)?.with_compare(Compare::Ignore));
        }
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
pub(crate) fn parse_scalar(text: &str, param: Option<KernelParam<'_>>) -> Result<Scalar, Diagnostic> {
    if let Some((ty, text)) = text.split_once(':') {
        return Scalar::parse(ty.parse()?, text);
    }
    let scalar = |(var, def): (Var, &VarDef)| {
        Some((var, def.ty().element.data().filter(|_| def.ty().dimensions.is_empty())?.scalar()))
    };
    let Some((param, (var, declared))) = param.zip(param.and_then(KernelParam::declaration).and_then(scalar))
    else {
        let help = format!(
            "give one argument for each parameter, and a struct's fields with types, as in `s32:{text}`"
        );
        return Err(mistake(format!("the type of `{text}` is not known")).with_help(help));
    };
    let bits = declared.bits();
    let float = || format!("f{bits}").parse::<DataType>();
    // Compilers declare signed parameters as unsigned.
    let integer =
        || format!("{}{bits}", if declared.is_signed() || text.starts_with('-') { 's' } else { 'u' }).parse();
    let (whole, is_bit_pattern) = (text.parse::<i128>().ok(), text.starts_with("0x"));
    let looks_like_float =
        text.starts_with("0f") || text.starts_with("0d") || whole.is_none() && text.parse::<f64>().is_ok();
    let ty = match declared {
        _ if declared.is_float() => float()?,
        ScalarType::B16 | ScalarType::B32 | ScalarType::B64 if !is_bit_pattern => match param
            .reading(var, bits)
        {
            Reading::Float(ty) => ty,
            Reading::Integer if looks_like_float => {
                let message = format!("the kernel uses it as an integer, which `{text}` is not");
                return Err(mistake(message)
                    .with_help(format!("to pass the bits of a float, write `f{bits}:{text}`")));
            }
            // Zero is the same in every type. With 16 bits, a point leaves the choice between `f16` and `bf16`.
            Reading::Unknown
                if whole.is_some_and(|number| number != 0) || (looks_like_float && bits == 16) =>
            {
                let message =
                    format!("it is declared as `{declared}`, and its uses do not show the type of `{text}`");
                return Err(mistake(message).with_help(format!(
                    "write `{}:{text}` or `{}:{text}`",
                    integer()?,
                    float()?
                )));
            }
            _ if looks_like_float => float()?,
            _ => integer()?,
        },
        _ => integer()?,
    };
    Scalar::parse(ty, text).map_err(|error| match bits {
        64 => {
            error.with_help("for a pointer, give a buffer such as `f32[100]`, or a file that ends in `.npy`")
        }
        _ => error,
    })
}
