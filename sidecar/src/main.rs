fn main() -> std::process::ExitCode {
    digestpin::cli::main()
}
