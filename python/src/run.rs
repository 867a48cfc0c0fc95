//! Interprets a launch that `ptxt/_launch.py` has laid out.

use std::time::{Duration, Instant};

use ptxt::interpret::{Interpreter, Outcome, RunError};
use ptxt::isa::Arch;
use ptxt::launch::{Arg, Buffer, Contents, DataType, Launch, TensorMap};
use ptxt::tools::findings_to_json;
use ptxt::{Diagnostic, DiagnosticKind, Error};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::boundary::{self, Fault, Raise, detached, located};
use crate::module::Module;

/// Looking for a signal takes the GIL, which may mean a wait.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    kernel: String,
    grid: [u32; 3],
    block: Option<[u32; 3]>,
    shared_bytes: u32,
    buffers: Vec<(String, PyBackedBytes)>,
    args: Vec<Argument>,
    step_limit: Option<u64>,
    allow_undefined: bool,
    cluster: Option<[u32; 3]>,
    sanitize: bool,
    equal_writes: bool,
    schedule: Option<u64>,
    gpu: Option<String>,
}

#[derive(FromPyObject)]
enum Argument {
    /// To be read as the type of its parameter.
    Number(String),
    /// A NumPy scalar for a parameter of bits: as a `Number`, and with its own type in case the kernel takes no such number.
    Scalar(String, String),
    Fields(Vec<Field>),
}

#[derive(FromPyObject)]
enum Field {
    Bytes(PyBackedBytes),
    /// A buffer's name, and an offset.
    Pointer(String, i64),
    /// As JSON.
    TensorMap(String),
}

/// The buffers, the variables that were written to, the printed text, the numbers of instructions and of steps, and
/// the report of the sanitizer.
pub type Results<'py> =
    (Vec<Bound<'py, PyBytes>>, Vec<(String, Bound<'py, PyBytes>)>, String, u64, u64, String);

impl Request {
    pub fn run<'py>(self, py: Python<'py>, module: &Module) -> PyResult<Results<'py>> {
        let outcome = detached(py, || self.interpret(module))?;
        // Unlike `PyBytes::new`, this raises `MemoryError`.
        let copy = |bytes: &[u8]| {
            PyBytes::new_with(py, bytes.len(), |room| {
                room.copy_from_slice(bytes);
                Ok(())
            })
        };
        let variables = outcome.written_variables();
        Ok((
            outcome.buffers().map(|(_, bytes)| copy(bytes)).collect::<PyResult<_>>()?,
            variables
                .map(|(buffer, bytes)| Ok((buffer.name().to_owned(), copy(bytes)?)))
                .collect::<PyResult<_>>()?,
            outcome.printed(),
            outcome.instruction_count(),
            outcome.step_count(),
            findings_to_json(&module.source, outcome.findings(), None),
        ))
    }

    fn interpret(&self, module: &Module) -> Result<Outcome, Raise> {
        let launch = self.launch(&module.ir)?;
        let mut last_look = Instant::now();
        let mut interpreter = Interpreter::new(&module.ir)
            .with_step_limit(self.step_limit.unwrap_or(Interpreter::DEFAULT_STEP_LIMIT))
            .with_progress(move |_| {
                if last_look.elapsed() > SIGNAL_INTERVAL {
                    boundary::stop_if_interrupted();
                    last_look = Instant::now();
                }
            });
        if self.allow_undefined {
            interpreter = interpreter.allow_undefined();
        }
        if self.equal_writes {
            interpreter = interpreter.sanitize_equal_writes();
        } else if self.sanitize {
            interpreter = interpreter.sanitize();
        }
        interpreter = self.schedule.into_iter().fold(interpreter, Interpreter::with_schedule);
        if let Some(name) = &self.gpu {
            let unknown = || {
                Diagnostic::error(DiagnosticKind::Launch, format!("`{name}` is no target such as `sm_80`"))
            };
            interpreter = interpreter.with_gpu(Arch::from_name(name).ok_or_else(unknown)?);
        }
        interpreter.run(&launch).map_err(|failure| match failure {
            RunError::Fault(fault) => {
                let error = located(&module.source)(fault.diagnostic().clone());
                let (text, printed) = (error.to_string(), fault.printed().to_owned());
                Raise(Fault::new_err((
                    text,
                    boundary::fields(&error),
                    fault.block(),
                    fault.thread(),
                    printed,
                    findings_to_json(&module.source, fault.findings(), None),
                )))
            }
            other => located(&module.source)(other).into(),
        })
    }

    fn launch(&self, module: &ptxt::Module) -> Result<Launch, Error> {
        let buffers = self.buffers.iter().map(|(name, bytes)| {
            let mut copy = Vec::new();
            copy.try_reserve_exact(bytes.len()).map_err(|_| {
                Diagnostic::error(
                    DiagnosticKind::Limit,
                    "the launch needs more memory than the host can give",
                )
            })?;
            copy.extend_from_slice(bytes);
            Ok(Buffer::new(name, DataType::U8, bytes.len() as u64, Contents::Bytes(copy)))
        });
        let buffers = buffers.collect::<Result<Vec<_>, Error>>()?.into_iter();
        let kernel =
            module.find(&self.kernel).and_then(|it| it.as_func()).expect("`Module.kernel` gave the name");
        let empty =
            Launch::of_kernel(module, kernel, self.grid, self.block).with_shared_bytes(self.shared_bytes);
        let empty = self.cluster.into_iter().fold(empty, Launch::with_cluster);
        self.args.iter().try_fold(buffers.fold(empty.clone(), Launch::with_buffer), |launch, arg| match arg {
            Argument::Number(text) => launch.with_parsed_args(module, [text], 0),
            Argument::Scalar(untyped, typed) => {
                let bare = empty.clone().with_args(launch.args().to_vec());
                let text = if bare.with_parsed_args(module, [untyped], 0).is_ok() { untyped } else { typed };
                launch.with_parsed_args(module, [text], 0)
            }
            Argument::Fields(fields) => {
                Ok(launch.with_args([Arg::Struct(fields.iter().map(Field::arg).collect::<Result<_, _>>()?)]))
            }
        })
    }
}

impl Field {
    fn arg(&self) -> Result<Arg, Diagnostic> {
        Ok(match self {
            Self::Bytes(bytes) => Arg::Struct(bytes.iter().map(|&byte| byte.into()).collect()),
            Self::Pointer(buffer, offset_bytes) => {
                Arg::Pointer { buffer: buffer.clone(), offset_bytes: *offset_bytes }
            }
            Self::TensorMap(keys) => Arg::TensorMap(TensorMap::from_json(keys)?.into()),
        })
    }
}
