use std::process::ExitCode;

/// Threads pass large buffers to each other, which the system's allocator hands back to the kernel every time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(lakegate_cli::run(std::env::args_os()))
}
