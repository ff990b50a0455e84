//! `cargo soak`

fn main() -> anyhow::Result<()> {
    digestpin_testkit::soak::main()
}
