fn main() -> std::process::ExitCode {
    mvcheck::cli::main()
}
