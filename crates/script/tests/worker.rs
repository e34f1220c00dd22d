fn main() -> std::io::Result<()> {
    trueup_script::serve_worker()
}
