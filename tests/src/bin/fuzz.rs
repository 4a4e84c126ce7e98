//! Runs the fuzzer for a while. A worker process tries the inputs, so that the run continues after a crash.

use std::{
    collections::BTreeSet,
    env, fs,
    io::{BufRead, BufReader},
    panic,
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
    sync::Mutex,
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum};
use grapline_tests::{
    cases::Result,
    fuzz::{Fuzzer, Target, Verdict},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const MAX_MEMORY: u64 = 1 << 30;
/// The CPU time for one input. Wall time would cause false findings on a busy machine.
const MAX_SECONDS: u64 = 10;

#[derive(Parser)]
struct Args {
    target: Target,
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// The number of the first input
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// A folder with more models to start from
    #[arg(long)]
    seeds: Vec<PathBuf>,
    /// Where the first input of each kind of finding is saved
    #[arg(long, default_value = "target/findings")]
    findings: PathBuf,
    #[arg(long, hide = true)]
    work_from: Option<u64>,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let fuzzer = Fuzzer::new(args.target, &args.seeds)?;
    match args.work_from {
        Some(first) => work(&fuzzer, first).map(|()| ExitCode::SUCCESS),
        None => supervise(&fuzzer, &args),
    }
}

fn supervise(fuzzer: &Fuzzer, args: &Args) -> Result<ExitCode> {
    let name = args.target.to_possible_value().ok_or("the target has no name")?.get_name().to_owned();
    let (started, mut number, mut accepted, mut kinds) = (Instant::now(), args.from, 0, BTreeSet::new());
    let has_time = || started.elapsed() < Duration::from_secs(args.seconds);
    let mut save = |number: u64, finding: &str| -> Result<()> {
        // Findings are deduplicated by their message, without names and numbers.
        let kind = finding.split('"').step_by(2).collect::<String>().replace(char::is_numeric, "");
        if kinds.insert(kind) {
            let (input, file) = (fuzzer.input(number), args.findings.join(format!("{name}-{number}")));
            println!("{}: {finding}\n    from {}", file.display(), input.origin());
            fs::create_dir_all(&args.findings)?;
            fs::write(file, input.bytes)?;
        }
        Ok(())
    };
    while has_time() {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).arg(format!("--work-from={number}"));
        let mut worker = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let verdicts = BufReader::new(worker.stdout.take().ok_or("the worker has no output")?).lines();
        for verdict in verdicts.take_while(|_| has_time()) {
            match verdict?.as_str() {
                "accepted" => accepted += 1,
                "refused" => {}
                finding => save(number, finding)?,
            }
            number += 1;
        }
        // A worker exits once its output pipe is closed.
        let ending = worker.wait()?;
        if has_time() {
            save(number, &format!("the process ended with {ending} \"\"{}", fuzzer.input(number).origin()))?;
            number += 1;
        }
    }
    let (tried, seconds) = (number - args.from, started.elapsed().as_secs());
    println!("{name}: {tried} inputs in {seconds} s, {accepted} accepted, {} kinds of finding", kinds.len());
    Ok(ExitCode::from(u8::from(!kinds.is_empty())))
}

/// Prints a line for each input.
fn work(fuzzer: &Fuzzer, first: u64) -> Result<()> {
    use std::io::Write;
    static LOCATION: Mutex<String> = Mutex::new(String::new());
    panic::set_hook(Box::new(|info| {
        *LOCATION.lock().unwrap() = info.location().map_or_else(String::new, |it| format!(" at {it}"))
    }));
    let limit = |resource, most| setrlimit(resource, Rlimit { current: Some(most), ..getrlimit(resource) });
    limit(Resource::Data, MAX_MEMORY)?;
    limit(Resource::Core, 0)?;
    for number in first.. {
        limit(Resource::Cpu, cpu_seconds().ok_or("the time used is unknown")? + MAX_SECONDS)?;
        let verdict = fuzzer.judge(&fuzzer.input(number));
        let location = std::mem::take(&mut *LOCATION.lock().unwrap());
        let line = match verdict {
            Verdict::Accepted => "accepted".to_owned(),
            Verdict::Refused => "refused".to_owned(),
            Verdict::Finding(finding) => finding.replace('\n', " ") + &location,
        };
        if writeln!(std::io::stdout(), "{line}").is_err() {
            break;
        }
    }
    Ok(())
}

fn cpu_seconds() -> Option<u64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let ticks: Option<u64> = user_and_system.map(|ticks| ticks.parse::<u64>().ok()).sum();
    Some(ticks? / rustix::param::clock_ticks_per_second())
}
