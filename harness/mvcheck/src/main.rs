/// The model makes and drops many small values, on which the system's allocator spends a fifth of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mvcheck::cli::main()
}
