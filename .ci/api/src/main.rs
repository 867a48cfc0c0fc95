//! Lists the public items of a crate, one on each line, from the JSON that rustdoc wrote.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: ptxt-api RUSTDOC_JSON")?;
    // Auto traits stay in: a type that stops being `Send` breaks its users.
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    print!("{api}");
    Ok(())
}
