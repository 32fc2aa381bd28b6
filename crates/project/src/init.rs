//! A small project that runs.

use std::{fs, io::Write, path::Path};

use lakegate::{Error, Result, error};

const FILES: [(&str, &str); 6] = [
    ("lakegate.toml", include_str!("template/lakegate.toml")),
    ("ods/orders.sql", include_str!("template/ods/orders.sql")),
    ("dwd/orders.sql", include_str!("template/dwd/orders.sql")),
    ("ads/city_sales.sql", include_str!("template/ads/city_sales.sql")),
    ("drop/orders-1.jsonl", include_str!("template/drop/orders-1.jsonl")),
    (".gitignore", "/warehouse/\n"),
];

/// Writes the files, and returns their paths in the folder. It replaces none.
pub fn init(folder: &str) -> Result<Vec<&'static str>> {
    let exists = |name: &str| Path::new(folder).join(name).exists();
    let files: Vec<_> = FILES.into_iter().filter(|(name, _)| *name != ".gitignore" || !exists(name)).collect();
    if let Some((name, _)) = files.iter().find(|(name, _)| exists(name)) {
        return Err(
            error!(AlreadyExists, "{folder} already has {name}", folder, name).with_hint("name an empty folder")
        );
    }
    for (name, content) in &files {
        let path = Path::new(folder).join(name);
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::File::create_new(&path)?.write_all(content.as_bytes()));
        written.map_err(|cause| Error::storage(format!("write {}", path.display()), cause))?;
    }
    Ok(files.into_iter().map(|(name, _)| name).collect())
}
