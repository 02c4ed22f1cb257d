//! `molkern completions`.

use crate::sandbox::Sandbox;

#[test]
fn every_shell_gets_the_commands_and_their_options() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let (script, _) = sandbox.succeed(&format!("completions {shell}"));
        assert!(["neighbors", "foreign-lambdas", "radius-scale"].iter().all(|word| script.contains(word)), "{shell}");
    }
    sandbox.fail("completions csh", 2, &["bash"]);
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_commands_options_words_and_files() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.succeed("completions bash").0);
    // It calls the function that the script has registered, as bash does at a tab.
    let complete = r#"source ./script; COMP_WORDS=(molkern "$@"); COMP_CWORD=$#
        [[ $(complete -p molkern) =~ -F\ ([^ ]+) ]] && ${BASH_REMATCH[1]} molkern "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("de", "demo devices"),
        ("rdf --r-m", "--r-min --r-max"),
        ("energy amber --switch q", "quintic"),
        ("surface --backend c", "cpu cuda"),
        ("surface --color se", "sequence"),
        ("surface --radii-file am", "amber"),
    ] {
        let mut bash = std::process::Command::new("bash");
        bash.args(["-c", complete, "bash"]).args(typed.split(' ')).current_dir(sandbox.path("."));
        assert_eq!(crate::sandbox::expect_status(&mut bash, 0).0.trim(), offered);
    }
}
