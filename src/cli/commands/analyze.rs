//! `ptxt analyze`

use crate::Severity;
use crate::analysis::{FuncReport, Lint};
use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::output::Output;
use crate::cli::flags::ptxas::Ptxas;
use crate::cli::flags::{self, EXTENTS, KernelChoice, parse_extents};
use crate::cli::job::{Form, Job, JobFlags};
use crate::cli::render::{diagnostic, visible_lines};
use crate::tools::Assembler;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt analyze transpose.ptx
  ptxt analyze transpose.ptx -k '*tiled' --block 32,8
  ptxt analyze block_sum.ptx --deny bank-conflict,divergent-barrier --json -o report.json")]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    kernels: KernelChoice,
    /// The size of a block [default: that in `.reqntid`, or else any whose X is a multiple of 32]
    #[arg(long, value_name = EXTENTS, value_parser = parse_extents)]
    block: Option<[u32; 3]>,
    /// The size of dynamic shared memory, for the occupancy
    #[arg(long, value_name = "N", default_value_t = 0)]
    shared_bytes: u32,
    /// Write every remark and finding as JSON, in place of text and messages
    #[arg(long)]
    json: bool,
    /// Fail on these lints: uncoalesced, bank-conflict, divergent-barrier, or all
    #[arg(long, value_name = "LINT,..", value_delimiter = ',', value_parser = parse_lints)]
    deny: Vec<Vec<Lint>>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    ptxas: Ptxas,
}

fn parse_lints(name: &str) -> Result<Vec<Lint>, String> {
    if name.trim() == "all" { Ok(Lint::ALL.to_vec()) } else { Ok(vec![flags::parse(name)?]) }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let job = Job::start(&args.job, &args.kernels.patterns, Form::default())?;
    let (source, module) = (&job.source, job.run()?);
    let analyze = || FuncReport::of_module(&module, &args.kernels.patterns, args.block);
    let reports = job.measure("analyze", analyze).in_source(source)?;
    let code = args.ptxas.run(&job, &module, Assembler::assemble)?;
    let reports = reports.into_iter().map(|report| code.iter().fold(report, FuncReport::with_machine_code));
    let reports: Vec<_> = reports.map(|it| it.with_dynamic_shared_bytes(args.shared_bytes.into())).collect();

    let denied = args.deny.concat();
    let severity = |lint| if denied.contains(&lint) { Severity::Error } else { Severity::Warning };
    let findings = || reports.iter().flat_map(FuncReport::findings);
    let is_ok = findings().all(|finding| !denied.contains(&finding.lint));
    job.measure("write", || {
        if args.json {
            return args.output.write(&FuncReport::to_json(&reports, &module, source, &denied));
        }
        let texts: Vec<_> = reports.iter().map(|report| report.text(source)).collect();
        let text = if texts.is_empty() { "no function has a body".to_owned() } else { texts.join("\n") };
        args.output.write(&visible_lines(&text))?;
        let diagnostics =
            findings().map(|finding| finding.diagnostic(source).with_severity(severity(finding.lint)));
        diagnostic::print_all(source, &diagnostics.collect::<Vec<_>>());
        Ok(())
    })?;
    job.report_times();
    if is_ok { Ok(()) } else { Err(Failure::Reported) }
}
