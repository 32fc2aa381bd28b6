//! `.proto` files and descriptor sets, and choosing one of their messages.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use prost_reflect::{DescriptorPool, MessageDescriptor};
use protox::{
    Compiler,
    file::{ChainFileResolver, File, FileResolver, GoogleFileResolver, IncludeFileResolver},
};

use super::{ProtobufSchema, well_known};

const MAIN_FILE: &str = "the schema";

/// The messages of the main file, in its order.
pub struct ProtobufFiles(DescriptorPool, Vec<MessageDescriptor>);

/// By the names that they are imported under.
struct Sources(Vec<(String, String)>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let own = self.0.iter().find(|(own, _)| own == name).map(|(_, source)| source.clone());
        let source = own.or_else(|| well_known::source_of(name)).ok_or_else(|| protox::Error::file_not_found(name))?;
        // A registry gives a file as text, or as the descriptor that a producer sent.
        let Ok(descriptor) = BASE64_STANDARD.decode(&source) else { return File::from_source(name, &source) };
        let file = File::decode_file_descriptor_proto(&descriptor[..]).map_err(protox::Error::new)?;
        let mut descriptor = file.file_descriptor_proto().clone();
        match descriptor.name.replace(name.into()) {
            Some(own) if own == name || name == MAIN_FILE => Ok(file),
            _ => Ok(File::from_file_descriptor_proto(descriptor)),
        }
    }
}

impl ProtobufFiles {
    /// `references` are the files that it imports, each with its name.
    pub fn of_sources(source: &str, mut references: Vec<(String, String)>) -> Result<Self, String> {
        references.push((MAIN_FILE.into(), source.into()));
        Self::compile(MAIN_FILE, references, None)
    }

    /// A `.proto` file, whose imports start from its folder, or what `protoc --descriptor_set_out --include_imports` wrote.
    pub fn open(path: &Path) -> Result<Self, String> {
        if let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(|name| name.ends_with(".proto")) {
            return Self::compile(name, Vec::new(), path.parent());
        }
        let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
        DescriptorPool::decode(&bytes[..]).map(Self::of_pool).map_err(|cause| cause.to_string())
    }

    fn compile(main: &str, sources: Vec<(String, String)>, folder: Option<&Path>) -> Result<Self, String> {
        let mut files = ChainFileResolver::new();
        files.add(GoogleFileResolver::new());
        folder.into_iter().for_each(|folder| files.add(IncludeFileResolver::new(folder.into())));
        files.add(Sources(sources));
        let mut compiler = Compiler::with_file_resolver(files);
        compiler.open_file(main).map_err(|cause| cause.to_string())?;
        Ok(Self::of_pool(compiler.descriptor_pool()))
    }

    /// A file comes after those that it imports.
    fn of_pool(pool: DescriptorPool) -> Self {
        let messages = pool.files().last().iter().flat_map(|file| file.messages()).collect();
        Self(pool, messages)
    }

    /// Each index is a place among the messages that are declared in the one before, which a map's entry is not.
    pub fn by_indexes(&self, indexes: &[usize]) -> Result<ProtobufSchema, String> {
        let (first, rest) = indexes.split_first().unwrap_or((&0, &[]));
        let nested =
            |outer: MessageDescriptor, &at: &usize| outer.child_messages().filter(|it| !it.is_map_entry()).nth(at);
        let message = self.1.get(*first).cloned().and_then(|first| rest.iter().try_fold(first, nested));
        ProtobufSchema::of(&message.ok_or("it has no message at the indexes in the header")?)
    }

    /// The name may lack its package. With none, the main file must have one message.
    pub fn by_name(&self, name: Option<&str>) -> Result<ProtobufSchema, String> {
        let found = match name {
            Some(name) if let Some(message) = self.0.get_message_by_name(name) => vec![message],
            Some(name) => self.0.all_messages().filter(|it| it.name() == name).collect(),
            None => self.1.clone(),
        };
        let [message] = &found[..] else {
            let names = Vec::from_iter(self.1.iter().map(MessageDescriptor::full_name)).join(", ");
            return Err(format!("name one of its messages: {names}"));
        };
        ProtobufSchema::of(message)
    }
}
