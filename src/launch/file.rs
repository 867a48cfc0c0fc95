//! The launch file: a [`Launch`] as JSON. docs/running.md describes it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Arg, Buffer, Compare, Contents, Launch, Scalar, StoredPointer, Texture, mistake};
use crate::{Diagnostic, Error, Source};

pub(super) const FORMAT: &str = "ptxt-launch";
pub(super) const FORMAT_VERSION: u32 = 1;

impl Launch {
    /// Reads a launch file, but none of the files that it names. `docs/running.md` describes the format.
    ///
    /// Running it reads only files under its folder, and under those of [`Launch::with_data_dir`].
    ///
    /// # Errors
    /// If the file cannot be read, is not a launch file, or describes a launch that no GPU takes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let source = Source::read(&path)?;
        let folder = path.as_ref().parent().unwrap_or(Path::new(""));
        Self::from_json(source.text(), folder).map_err(|error| error.with_file_name(source.name()))
    }

    /// Parses the text of a launch file whose paths are relative to `folder`, and have to stay under it.
    ///
    /// # Errors
    /// If it is not a launch file, or describes a launch that no GPU takes.
    pub fn from_json(text: &str, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let malformed = |error: serde_json::Error| mistake(format!("not a launch file: {error}"));
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let Header { format, format_version } = serde_json::from_str(text).map_err(malformed)?;
        if let Some(format) = format.filter(|format| format != FORMAT) {
            return Err(
                mistake(format!("not a launch file: its `format` is {format:?}, not {FORMAT:?}")).into()
            );
        }
        if let Some(version) = format_version.filter(|&version| version != FORMAT_VERSION) {
            let message = format!(
                "the launch file has `format_version` {version}, and this ptxt reads {FORMAT_VERSION}"
            );
            return Err(mistake(message).into());
        }
        let mut file: LaunchJson = serde_json::from_str(text).map_err(malformed)?;
        let entry = file.entry.take().ok_or_else(|| mistake("not a launch file: missing field `entry`"))?;
        if file.bench.as_ref().is_some_and(|bench| bench.entry.is_some() || bench.bench.is_some()) {
            let message = "`bench` launches the same kernel, and has no `entry` or `bench` of its own";
            return Err(mistake(message).into());
        }
        let bench = file.bench.take().map(|bench| bench.into_launch(&entry, folder.as_ref())).transpose()?;
        Ok(Self { bench: bench.map(Box::new), ..file.into_launch(&entry, folder.as_ref())? })
    }
}

/// Read first, since a later version may differ in everything else.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Header {
    format: Option<String>,
    format_version: Option<u32>,
}

/// An unknown key is refused, so that a later release can give it a meaning.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a launch")]
#[expect(dead_code, reason = "the last keys are the header's, or the user's own")]
struct LaunchJson {
    entry: Option<String>,
    grid: [u32; 3],
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    #[serde(default)]
    shared_bytes: u32,
    #[serde(default)]
    buffers: Vec<BufferJson>,
    #[serde(default)]
    textures: Vec<Texture>,
    #[serde(default)]
    variables: Vec<BufferJson>,
    #[serde(default)]
    args: Vec<ArgJson>,
    bench: Option<Box<LaunchJson>>,
    format: Option<IgnoredAny>,
    format_version: Option<IgnoredAny>,
    description: Option<IgnoredAny>,
    origin: Option<IgnoredAny>,
    tags: Option<IgnoredAny>,
    metadata: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a buffer")]
struct BufferJson {
    name: String,
    r#type: String,
    count: u64,
    input: Option<PathBuf>,
    fill: Option<u8>,
    random: Option<RandomJson>,
    base64: Option<String>,
    #[serde(default)]
    pointers: Vec<StoredPointer>,
    expected: Option<PathBuf>,
    compare: Option<CompareJson>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `min` and `max`")]
struct RandomJson {
    min: i64,
    max: i64,
    scale: Option<f64>,
    seed: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, tag = "kind", rename_all = "lowercase", expecting = "an object with a `kind`")]
enum CompareJson {
    Exact {},
    Ignore {},
    Tolerance {
        #[serde(default)]
        rel: f64,
        #[serde(default)]
        abs: f64,
    },
}

#[derive(Deserialize)]
#[serde(expecting = "an argument")]
struct ArgJson {
    r#type: String,
    /// Which keys these may be depends on the type.
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainArgJson {
    value: Option<serde_json::Value>,
    buffer: Option<String>,
    offset: Option<i64>,
    fields: Option<Vec<ArgJson>>,
}

impl LaunchJson {
    fn into_launch(self, entry: &str, folder: &Path) -> Result<Launch, Error> {
        let mut launch = Launch::new(entry, self.grid, self.block).with_shared_bytes(self.shared_bytes);
        (launch.cluster, launch.textures) = (self.cluster, self.textures);
        for (index, buffer) in (0..).zip(self.buffers) {
            let context = format!("buffer `{}`", buffer.name);
            launch.buffers.push(buffer.into_buffer(index, folder).map_err(|error| error.prefixed(&context))?);
        }
        for (index, variable) in (0..).zip(self.variables) {
            let context = format!("variable `{}`", variable.name);
            if variable.expected.is_some() || variable.compare.is_some() {
                return Err(mistake("only a buffer has `expected` and `compare`").prefixed(&context).into());
            }
            launch
                .variables
                .push(variable.into_buffer(index, folder).map_err(|error| error.prefixed(&context))?);
        }
        for (index, arg) in self.args.into_iter().enumerate() {
            launch.args.push(arg.into_arg().map_err(|error| error.prefixed(&format!("argument {index}")))?);
        }
        if launch.files().next().is_some() {
            // The folder of `case.json` is the empty path, which names nothing.
            launch.data_dirs = Some(vec![Path::new(".").join(folder)]);
        }
        launch.check().map(|()| launch)
    }
}

impl BufferJson {
    fn into_buffer(self, index: u64, folder: &Path) -> Result<Buffer, Diagnostic> {
        let initial = match (self.input, self.fill, self.random, self.base64) {
            (Some(path), None, None, None) => Contents::File(folder.join(path)),
            (None, fill, None, None) => Contents::Fill(fill.unwrap_or(0)),
            (None, None, Some(RandomJson { min, max, scale, seed }), None) => {
                Contents::Random { min, max, scale: scale.unwrap_or(1.0), seed: seed.unwrap_or(index) }
            }
            (None, None, None, Some(text)) => Contents::Bytes(
                BASE64_STANDARD
                    .decode(text)
                    .map_err(|error| mistake(format!("`base64` is malformed: {error}")))?,
            ),
            _ => return Err(mistake("give only one of `input`, `fill`, `random` and `base64`")),
        };
        let mut buffer = Buffer::new(self.name, self.r#type.parse()?, self.count, initial);
        buffer.pointers = self.pointers;
        buffer = buffer.with_compare(match self.compare {
            Some(CompareJson::Tolerance { rel, abs }) => Compare::Tolerance { rel, abs },
            Some(CompareJson::Ignore {}) => Compare::Ignore,
            _ => Compare::Exact,
        });
        if let Some(path) = self.expected {
            buffer = buffer.with_expected(Contents::File(folder.join(path)));
        }
        Ok(buffer)
    }
}

impl ArgJson {
    /// Recurses no deeper than the 128 levels that serde_json reads.
    fn into_arg(self) -> Result<Arg, Diagnostic> {
        let malformed = |error: serde_json::Error| mistake(error.to_string());
        if self.r#type == "tensor_map" {
            return super::TensorMap::from_value(&self.rest.into()).map(|map| Arg::TensorMap(map.into()));
        }
        let PlainArgJson { value, buffer, offset, fields } =
            serde_json::from_value(self.rest.into()).map_err(malformed)?;
        match (self.r#type.as_str(), value, buffer, offset, fields) {
            ("texture", Some(serde_json::Value::String(name)), None, None, None) => Ok(Arg::Texture(name)),
            ("texture", ..) => Err(mistake("a `texture` has its name as its `value`, and nothing else")),
            ("ptr", None, Some(buffer), offset, None) => {
                Ok(Arg::Pointer { buffer, offset_bytes: offset.unwrap_or(0) })
            }
            ("ptr", ..) => Err(mistake("a `ptr` has a `buffer`, perhaps an `offset`, and nothing else")),
            ("struct", None, None, None, Some(fields)) => {
                fields.into_iter().map(Self::into_arg).collect::<Result<_, _>>().map(Arg::Struct)
            }
            ("struct", ..) => Err(mistake("a `struct` has `fields`, and nothing else")),
            (ty, Some(value), None, None, None) => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                Scalar::parse(ty.parse()?, &text).map(Arg::Scalar)
            }
            _ => Err(mistake("a scalar has a `value`, and nothing else")),
        }
    }
}
