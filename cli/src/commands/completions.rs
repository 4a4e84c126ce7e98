//! `grapline completions`.

use clap::CommandFactory;
use grapline_optimizer::Failure;

use crate::{Cli, ui::terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline completions bash > ~/.local/share/bash-completion/completions/grapline
  grapline completions zsh > ~/.zfunc/_grapline
  grapline completions fish > ~/.config/fish/completions/grapline.fish")]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "grapline", &mut script);
    terminal::to_stdout(&String::from_utf8_lossy(&script))
}
