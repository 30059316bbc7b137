//! The man pages and completions, as `man` and the shells read them.

use crate::user::User;

#[test]
fn man_finds_pages_with_every_option_of_the_help() {
    let Some(user) = User::with_moved_tree(&["man"]) else { return };
    for command in ["mpiexec", "mpirun", "tutti", "tutti abi"] {
        let page = user.runs(&format!("MANPATH= MANWIDTH=500 LC_ALL=C man --warnings {command} 2>&1"));
        assert!(!page.contains("warning:"), "{page}");
        let options = user.runs(&format!("{command} --help | grep -oE '^ {{2,6}}(-., )?--[a-z-]+'"));
        options.lines().for_each(|option| assert!(page.contains(option.trim()), "{option} in {page}"));
    }
}

/// Lines as they are typed, and what the shell must make of them.
const COMPLETIONS: [(&str, &str); 5] = [
    ("mpiexec -n 4 --dro", "--drop-in"),
    ("mpiexec --bind-to l3", "l3cache"),
    ("mpirun --tag", "--tag-output"),
    ("tutti inf", "info"),
    ("tutti abi --format ju", "julia"),
];

/// The script prints what the shell offers for `$line`.
#[track_caller]
fn completes(shell: &str, script: &str) {
    let Some(user) = User::with_moved_tree(&[shell]) else { return };
    std::fs::write(user.path("complete"), script).unwrap();
    for (line, word) in COMPLETIONS {
        let offered = user.runs(&format!("line='{line}' HOME=$PWD timeout 60 {shell} ./complete"));
        assert_eq!(offered.split_whitespace().collect::<Vec<_>>(), [word], "{line}");
    }
}

#[test]
fn bash_completes() {
    completes(
        "bash",
        r#"COMP_WORDS=($line) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
           source "prefix/share/bash-completion/completions/$COMP_WORDS"
           "_$COMP_WORDS" "$COMP_WORDS" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
           echo "${COMPREPLY[@]}""#,
    );
}

#[test]
fn fish_completes() {
    completes(
        "fish",
        r#"set fish_complete_path prefix/share/fish/vendor_completions.d
           complete --do-complete "$line" | cut -f 1"#,
    );
}

/// Zsh completes only at a terminal, so the line is typed into one.
#[test]
fn zsh_completes() {
    completes(
        "zsh",
        r#"print 'fpath=(prefix/share/zsh/site-functions $fpath); autoload compinit; compinit -u
                  accept-line() { print -r -- ${${=BUFFER}[-1]} > word; exit }; zle -N accept-line
                  PS1=ready' > .zshrc
           zmodload zsh/zpty
           zpty shell zsh --no-globalrcs -i
           zpty -r shell screen '*ready*'
           zpty -w shell "$line"$'\t'
           zpty -r shell > /dev/null
           cat word"#,
    );
}
