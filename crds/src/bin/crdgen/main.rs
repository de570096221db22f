//! Prints the files that are generated from the resource types.

mod reference;

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let definitions = sandglass_crds::all_definitions();
    match std::env::args().nth(1).as_deref() {
        Some("crds") => {
            println!("# Generated from crds/src by `cargo xtask generate`.");
            for definition in definitions {
                print!("---\n{}", serde_yaml::to_string(&definition)?);
            }
        }
        Some("reference") => print!("{}", reference::page(&definitions)),
        _ => return Err("usage: crdgen crds | reference".into()),
    }
    Ok(())
}
