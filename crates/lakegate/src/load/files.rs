//! The files of one load.

use std::{collections::HashMap, path::Path};

use lakegate_formats::{
    Folders, InputId,
    input::{DecimalMarks, Progress, ReadOptions, Reader},
};
use lakegate_rules::ViolationCounts;
use lakegate_store::Storage;

use super::{
    file_match::{FileMatch, Trace},
    find::{self, Downloads},
    planned::Planned,
};
use crate::{Code, Context, Error, Result, TableHandle, write::Reading};

#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    pub read: ReadOptions,
    /// Load even what the table has loaded before.
    pub again: bool,
    /// Names this load, so that it is written once however often it is run.
    pub id: Option<String>,
}

pub struct Files {
    pub(super) storage: Storage,
    pub(super) files: Vec<Planned>,
    /// The position of the file that each input was read from. Two downloads can have the same name.
    pub(super) positions: HashMap<InputId, usize>,
    pub(super) downloads: Downloads,
    pub(super) left_out: find::LeftOut,
    /// Whether the input is one file, by its own name.
    pub(super) names_one_file: bool,
    pub(super) options: LoadOptions,
    pub(super) appends: bool,
    /// What the ledger had on each file when they were last identified.
    pub(super) traces: Option<Vec<Vec<Trace>>>,
    pub(super) restarts: u32,
    /// The version in which this load's id was committed.
    pub(super) id_committed_in: Option<u64>,
    pub(super) progress: Progress,
    pub(super) reading: Option<Reading>,
    pub(super) next_file: usize,
    pub(super) reader: Option<Reader>,
    pub(super) headers: Vec<String>,
    pub(super) marks: DecimalMarks,
    /// The record that stopped the reading, if one did.
    pub(super) endless: ViolationCounts,
}

impl Files {
    /// `inputs` are files, folders, globs, URLs and `-`. Anything that cannot be read twice is copied to a temporary file.
    pub fn find(inputs: &[String], table: &TableHandle, options: LoadOptions) -> Result<Self> {
        Self::find_in(table.context(), inputs, table, options)
    }

    /// The same, for inputs that are read with the storage settings of another context than the table's.
    pub fn find_in(context: &Context, inputs: &[String], table: &TableHandle, options: LoadOptions) -> Result<Self> {
        options.read.csv.validate().map_err(Error::coded(Code::InvalidOption))?;
        let plan = |mut found: super::find::Found| Planned {
            // A stamp says that the file was loaded, and not which of its sheets.
            sheet: options.read.sheet.clone().inspect(|_| found.stamp = None),
            found,
            pinned: None,
            file_match: FileMatch::default(),
            cut: None,
            whole_lines: None,
            typed: None,
            consumed: None,
        };
        let (found, downloads, left_out) = find::find(context.storage(), inputs, table)?;
        Ok(Self {
            storage: context.storage().clone(),
            names_one_file: matches!(inputs, [input] if Path::new(input).is_file()),
            positions: HashMap::new(),
            files: found.into_iter().map(plan).collect(),
            downloads,
            left_out,
            options,
            appends: true,
            traces: None,
            restarts: 0,
            id_committed_in: None,
            progress: Progress::default(),
            reading: None,
            next_file: 0,
            reader: None,
            headers: Vec::new(),
            marks: DecimalMarks::default(),
            endless: ViolationCounts::default(),
        })
    }

    /// Counts the bytes that the current reading has taken from the files.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// A number that changes whenever storage says that one of the files has, or none if there are no files.
    pub fn stamp(&self) -> Option<u64> {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for Planned { found, .. } in &self.files {
            hasher.update(format!("{:?} {} {:?}\n", found.path, found.size, found.stamp).as_bytes());
        }
        (!self.files.is_empty()).then(|| hasher.digest())
    }

    /// Reads every file as if it were in these folders.
    pub(crate) fn move_to(&mut self, folders: &Folders) {
        self.files.iter_mut().for_each(|file| file.found.file.folders.clone_from(folders));
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &Planned> {
        self.files.iter().filter(|file| file.is_pending())
    }
}
