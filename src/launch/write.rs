//! Writes a launch file that needs no other file.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::file::{FORMAT, FORMAT_VERSION};
use super::{Arg, Budget, Buffer, Compare, Launch};
use crate::Error;

impl Launch {
    /// The text of a launch file that holds the bytes of each buffer. It leaves out what is expected, and `bench`.
    ///
    /// # Errors
    /// If the launch is not valid, or a file that it names cannot be read.
    pub fn to_json(&self) -> Result<String, Error> {
        self.check()?;
        self.check_files()?;

        let to_json = |buffer: &Buffer| {
            let bytes = buffer.load(buffer.initial(), &mut Budget::default())?;
            let mut json =
                json!({"name": buffer.name(), "type": buffer.ty().to_string(), "count": buffer.count()});
            match buffer.compare() {
                Compare::Tolerance { rel, abs } => {
                    json["compare"] = json!({"kind": "tolerance", "rel": rel, "abs": abs})
                }
                Compare::Ignore => json["compare"] = json!({"kind": "ignore"}),
                Compare::Exact => {}
            }
            if !buffer.pointers.is_empty() {
                json["pointers"] = json!(buffer.pointers);
            }
            json["base64"] = BASE64_STANDARD.encode(bytes).into();
            Ok(json)
        };
        let list = |buffers: &[Buffer]| buffers.iter().map(to_json).collect::<Result<Vec<Value>, Error>>();
        let mut json = json!({
            "format": FORMAT, "format_version": FORMAT_VERSION,
            "entry": self.entry, "grid": self.grid, "block": self.block, "shared_bytes": self.shared_bytes,
            "args": self.args.iter().map(arg_to_json).collect::<Value>(),
            "buffers": list(&self.buffers)?, "variables": list(&self.variables)?,
        });
        if let Some(cluster) = self.cluster {
            json["cluster"] = json!(cluster);
        }
        if !self.textures.is_empty() {
            json["textures"] = json!(self.textures);
        }
        Ok(format!("{json:#}\n"))
    }
}

/// A struct in a struct is flattened, which gives the same bytes.
fn arg_to_json(arg: &Arg) -> Value {
    match arg {
        Arg::Scalar(scalar) => {
            let value =
                if scalar.to_f64().is_nan() { format!("{:#x}", scalar.bits()) } else { scalar.to_string() };
            json!({"type": scalar.ty().to_string(), "value": value})
        }
        Arg::Pointer { buffer, offset_bytes } => {
            json!({"type": "ptr", "buffer": buffer, "offset": offset_bytes})
        }
        Arg::TensorMap(map) => {
            let mut json = json!(map);
            json["type"] = "tensor_map".into();
            json
        }
        Arg::Texture(name) => json!({"type": "texture", "value": name}),
        Arg::Struct(_) => {
            json!({"type": "struct", "fields": arg.leaves().map(|(_, leaf)| arg_to_json(leaf)).collect::<Value>()})
        }
    }
}
