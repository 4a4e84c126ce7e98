//! Reads a `GraphDef`.

use std::convert::Infallible;

use bytes::Bytes;
use grapline_proto::{pb, wire::WireError};
use prost::Message;

use super::{
    DecodeError,
    field::{graph, library},
    read_function::Parts,
    read_node::{Reader, each_field, reject_cycles, string_pair},
};
use crate::{CustomOps, Graph, Program, program::Gradient};

/// Splits `"y:1"` into a node name and an output index, which is `None` for a plain `"y"`.
pub fn split_tensor_name(name: &str) -> (&str, Option<u32>) {
    let node = name.trim_end_matches(|c: char| c.is_ascii_digit());
    match (node.strip_suffix(':'), name[node.len()..].parse()) {
        (Some(node), Ok(port)) => (node, Some(port)),
        _ => (name, None),
    }
}

impl Program {
    /// Reads a binary `GraphDef`. The program shares `file`, and copies no weight out of it.
    pub fn decode(file: &Bytes, custom_ops: &CustomOps) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(file, custom_ops);
        let (mut nodes, mut libraries, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        let mut versions = pb::VersionDef::default();
        each_field(file, file, |field| {
            match field.number {
                graph::NODE => nodes.push(field.bytes()?),
                graph::LIBRARY => libraries.push(field.bytes()?),
                _ => rest.push(file.slice_ref(field.raw)),
            }
            if field.number == graph::VERSIONS {
                versions.merge(field.bytes()?).map_err(|_| WireError::Malformed)?;
            }
            Ok(())
        })?;
        reader.producer_version = versions.producer;

        let mut program = Self {
            graph: Graph::new(versions.producer),
            functions: Vec::new(),
            function_index: Default::default(),
            gradients: Vec::new(),
            custom_ops: custom_ops.clone(),
            origin: file.clone(),
            versions,
            origin_revision: None,
            has_library: !libraries.is_empty(),
            library_rest: Vec::new(),
            rest,
            keeps_gradients: false,
            edited_function: None,
        };
        program.read_library(&mut reader, &libraries)?;

        program.graph = read_nodes(&mut reader, &nodes)?;
        program.origin_revision = Some(program.graph.revision());
        Ok(program)
    }

    /// Reads just the nodes of another `GraphDef`, which may use this program's functions and custom ops.
    pub fn decode_nodes(&self, file: &Bytes) -> Result<Graph, DecodeError> {
        let mut reader = Reader::new(file, &self.custom_ops);
        reader.producer_version = self.versions.producer;
        reader.function_signatures.extend(self.functions.iter().map(|it| (it.name().into(), it.signature.clone())));
        let mut nodes = Vec::new();
        each_field(file, file, |field| {
            nodes.extend((field.number == graph::NODE).then(|| field.bytes()).transpose()?);
            Ok(())
        })?;
        read_nodes(&mut reader, &nodes)
    }

    fn read_library<'a>(&mut self, reader: &mut Reader<'a>, libraries: &[&'a [u8]]) -> Result<(), DecodeError> {
        let mut encoded_functions = Vec::new();
        for &message in libraries {
            each_field(reader.file, message, |field| {
                let whole = || reader.file.slice_ref(field.raw);
                match field.number {
                    library::FUNCTION => encoded_functions.push(field.bytes()?),
                    library::GRADIENT => {
                        let (of_function, function) = string_pair(field.bytes()?)?;
                        let of_function = Some(of_function.to_owned());
                        self.gradients.push(Gradient { of_function, function: function.to_owned(), field: whole() });
                    }
                    library::REGISTERED_GRADIENT => {
                        let function = string_pair(field.bytes()?)?.0.to_owned();
                        self.gradients.push(Gradient { of_function: None, function, field: whole() });
                    }
                    _ => self.library_rest.push(whole()),
                }
                Ok(())
            })?;
        }

        // Bodies call each other by name, so every signature is read before any body.
        let mut all_parts: Vec<Parts> = Vec::with_capacity(encoded_functions.len());
        for message in encoded_functions {
            let parts = Parts::split(reader, message)?;
            let name = &parts.signature.definition().name;
            match self.function_position(name) {
                Some(earlier) if all_parts[earlier].is_equivalent_to(&parts) => continue,
                Some(_) => return Err(DecodeError::DuplicateFunction(name.clone())),
                None => {}
            }
            self.function_index.insert(name.clone(), all_parts.len());
            reader.function_signatures.insert(name.clone(), parts.signature.clone());
            all_parts.push(parts);
        }
        self.functions = all_parts.into_iter().map(|parts| parts.into_function(reader)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn read_nodes<'a>(reader: &mut Reader<'a>, nodes: &[&'a [u8]]) -> Result<Graph, DecodeError> {
    let mut graph = Graph::new(reader.producer_version);
    let unlinked = reader.add_nodes(&mut graph, nodes)?;
    let Ok(()) = reader.link(&mut graph, unlinked, |graph, id, input| {
        let (name, port) = split_tensor_name(input.strip_prefix('^').unwrap_or(input));
        let source = graph.find_or_add_absent(name, id);
        match input.starts_with('^') {
            true => graph.add_control(id, source),
            false => graph.push_input(id, source.output(port.unwrap_or(0) as usize)),
        }
        Ok::<(), Infallible>(())
    });
    reject_cycles(&graph)?;
    Ok(graph)
}
