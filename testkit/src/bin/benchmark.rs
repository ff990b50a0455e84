//! `cargo benchmark`

fn main() -> anyhow::Result<()> {
    digestpin_testkit::bench::main()
}
