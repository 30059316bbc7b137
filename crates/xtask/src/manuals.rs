//! Man pages and shell completions, made from the descriptions that the commands parse by.

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use tutti_commands::{mpiexec, tutti};

/// Each file's path in the tree, and its text.
pub fn files() -> Vec<(String, String)> {
    let commands = [mpiexec::command(), mpiexec::command().name("mpirun"), tutti::Command::command()];
    commands.into_iter().flat_map(|command| [completions(&command), pages(command)].concat()).collect()
}

/// The paths are those at which each shell looks, under a prefix that it knows.
fn completions(command: &Command) -> Vec<(String, String)> {
    let name = command.get_name();
    let paths = [
        (Shell::Bash, format!("share/bash-completion/completions/{name}")),
        (Shell::Zsh, format!("share/zsh/site-functions/_{name}")),
        (Shell::Fish, format!("share/fish/vendor_completions.d/{name}.fish")),
    ];
    let script = |shell| text(|out| clap_complete::generate(shell, &mut command.clone(), name, out));
    paths.map(|(shell, path)| (path, script(shell))).into()
}

/// The command's page, and one for each subcommand.
fn pages(command: Command) -> Vec<(String, String)> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let page = |command: &Command| {
        let page = Man::new(command.clone()).source(concat!("Tutti ", env!("CARGO_PKG_VERSION")));
        let path = format!("share/man/man1/{}", page.get_filename());
        (path, text(|out| page.render(out).expect("a vector takes any text")))
    };
    [&command].into_iter().chain(command.get_subcommands()).map(page).collect()
}

fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes);
    String::from_utf8(bytes).expect("the descriptions are text")
}
