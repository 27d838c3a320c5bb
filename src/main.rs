fn main() -> std::process::ExitCode {
    hill::cli::main(hill::plugins::Registry::standard())
}
