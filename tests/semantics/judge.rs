//! Compares what a kernel computes before and after a pipeline, and saves a failure so that it can be replayed.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ptxt::Module;
use ptxt::interpret::{Interpreter, Outcome};
use ptxt::ir::Changed;
use ptxt::launch::{Arg, Contents};
use ptxt::passes::{Observer, Pass, Pipeline};
use serde_json::{Value, json};

use crate::generate::Kernel;
use crate::lower;

/// A kernel, and what it computes as it was written.
pub struct Judge<'a> {
    pub kernel: &'a Kernel,
    pub module: Module,
    pub reference: Outcome,
}

impl<'a> Judge<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let module = lower(&kernel.text);
        let reference = Interpreter::new(&module).run(&kernel.launch).unwrap_or_else(|failure| {
            panic!(
                "{} fails as it was written: {failure}\nsee {:?}",
                kernel.name,
                save(kernel, None, &scratch())
            )
        });
        Self { kernel, module, reference }
    }

    /// Runs `module`, which must leave every buffer as the original did.
    pub fn compare(&self, module: &Module) -> Result<(), String> {
        // Not every block can be divided.
        let Ok(launch) = &self.kernel.launch.adapted(&self.module, module) else { return Ok(()) };
        // A pass that breaks a loop should not hang the test.
        let limit = 100_000 + 50 * self.reference.instruction_count();
        let outcome = Interpreter::new(module)
            .with_step_limit(limit)
            .run(launch)
            .map_err(|failure| failure.to_string())?;
        outcome.differences_from(&self.reference).first().map_or(Ok(()), |first| Err(first.to_string()))
    }

    pub fn compare_lifted(&self, module: &Module) -> Result<(), String> {
        let mut module = module.clone();
        "lift-pointers".parse::<Pipeline>().unwrap().run(&mut module).unwrap();
        let text = module.lift_to_ptx().map_err(|error| format!("lifting fails: {error}"))?;
        let again = Module::lower_from_ptx(module.cx().clone(), &text).map_err(|error| error.to_string());
        again.and_then(|again| self.compare(&again)).map_err(|problem| format!("once lifted: {problem}"))
    }

    fn compare_after(&self, pipeline: &Pipeline) -> Result<(), String> {
        let check = || {
            let mut module = self.module.clone();
            let changed = pipeline.run(&mut module).map_err(|error| error.to_string())?;
            module.verify().map_err(|error| error.to_string())?;
            self.compare(&module)?;
            if changed == Changed::Yes { self.compare_lifted(&module) } else { Ok(()) }
        };
        catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| Err("it panics".into()))
    }

    /// Runs the pipeline, and compares the result both as IR and after a trip through text.
    ///
    /// A failure names the first pass that goes wrong, and is saved with the text before and after that pass.
    pub fn check(&self, pipeline: &Pipeline) -> Result<(), String> {
        self.compare_after(pipeline).map_err(|problem| {
            let mut search = Search { judge: self, names: Vec::new(), texts: Vec::new(), problem: None };
            _ = catch_unwind(AssertUnwindSafe(|| pipeline.run_observed(&mut self.module.clone(), &mut search)));
            let names = search.names.join(",");
            let folder = save(self.kernel, Some(&self.reference), &scratch().join(search.names.last().map_or("", |name| name)));
            for (file, text) in ["after.ptx", "before.ptx"].iter().zip(search.texts.iter().rev()) {
                fs::write(folder.join(file), text).unwrap();
            }
            let (name, folder) = (&self.kernel.name, folder.display());
            let problem = search.problem.unwrap_or_else(|| format!("in the next pass, {problem}"));
            format!("{name} after `{names}`: {problem}\n  replay: ptxt run {folder}/after.ptx --launch {folder}/case.json")
        })
    }
}

/// Judges the module after each pass, until one has gone wrong.
struct Search<'a> {
    judge: &'a Judge<'a>,
    names: Vec<String>,
    texts: Vec<String>,
    problem: Option<String>,
}

impl Observer for Search<'_> {
    fn after_pass(&mut self, pass: &Pass, module: &Module, _: Changed, _: Duration) {
        if self.problem.is_none() {
            self.names.push(pass.name().into());
            self.problem = module.verify().err().map(|error| error.to_string());
            self.texts.push(module.lift_to_ptx().unwrap_or_else(|_| module.to_string()));
            self.problem = self.problem.take().or_else(|| {
                self.judge.compare(module).and_then(|()| self.judge.compare_lifted(module)).err()
            });
        }
    }
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("semantics")
}

/// Writes the kernel, its launch file and its buffers to a folder in `parent`, with `outcome` as what is expected.
pub fn save(kernel: &Kernel, outcome: Option<&Outcome>, parent: &Path) -> PathBuf {
    let (folder, launch) = (parent.join(&kernel.name), &kernel.launch);
    fs::create_dir_all(&folder).unwrap();
    let write = |name: String, bytes: &[u8]| {
        fs::write(folder.join(&name), bytes).unwrap();
        Value::from(name)
    };
    let buffers = launch.buffers().iter().map(|buffer| {
        let name = buffer.name();
        let mut entry = json!({"name": name, "type": buffer.ty().to_string(), "count": buffer.count()});
        match buffer.initial() {
            Contents::Fill(byte) => entry["fill"] = json!(byte),
            Contents::Bytes(bytes) => entry["input"] = write(format!("{name}.in.bin"), bytes),
            Contents::File(path) => {
                entry["input"] = write(format!("{name}.in.bin"), &fs::read(path).unwrap())
            }
            other => unreachable!("no test starts a buffer as {other:?}"),
        }
        if let Some(bytes) = outcome.and_then(|outcome| outcome.buffer(name)) {
            entry["expected"] = write(format!("{name}.out.bin"), bytes);
            entry["compare"] = json!({"kind": "exact"});
        }
        entry
    });
    let case = json!({
        "entry": launch.entry(),
        "grid": launch.grid(),
        "block": launch.block(),
        "shared_bytes": launch.shared_bytes(),
        "buffers": buffers.collect::<Vec<_>>(),
        "args": launch.args().iter().map(arg_json).collect::<Vec<_>>(),
    });
    write("case.json".into(), format!("{case:#}\n").as_bytes());
    write("kernel.ptx".into(), kernel.text.as_bytes());
    folder
}

fn arg_json(arg: &Arg) -> Value {
    match arg {
        Arg::Scalar(scalar) => {
            json!({"type": scalar.ty().to_string(), "value": scalar.to_string().parse::<Value>().unwrap()})
        }
        Arg::Pointer { buffer, offset_bytes } => {
            json!({"type": "ptr", "buffer": buffer, "offset": offset_bytes})
        }
        Arg::Struct(fields) => {
            json!({"type": "struct", "fields": fields.iter().map(arg_json).collect::<Vec<_>>()})
        }
        other => unreachable!("no test passes {other:?}"),
    }
}

/// With `PTXT_SAVE` the cases stay in that folder, for a release build or a GPU to run.
#[test]
fn saved_kernels_can_be_replayed() {
    let temporary = tempfile::tempdir().unwrap();
    let parent = std::env::var_os("PTXT_SAVE").map_or(temporary.path().into(), PathBuf::from);
    for kernel in crate::seeds(2).map(Kernel::new) {
        let judge = Judge::new(&kernel);
        let launch =
            ptxt::launch::Launch::read(save(&kernel, Some(&judge.reference), &parent).join("case.json"))
                .unwrap();
        assert_eq!(launch.args(), kernel.launch.args());
        assert!(launch.has_expectations());
        assert!(judge.reference.differences_from_expected(&launch).unwrap().is_empty());
    }
}
