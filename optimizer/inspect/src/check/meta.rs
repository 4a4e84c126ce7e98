//! Checks that the tensors, files and functions that a meta graph names exist.

use std::path::Path;

use grapline_ir::{DType, Graph, Program, split_tensor_name};
use grapline_model::saved::{MetaGraph, concrete_functions, folder::asset_path, node_of, parts};
use grapline_proto::did_you_mean;

use super::{Check, Topic};

impl Check {
    pub(super) fn meta_graph(&mut self, meta: &MetaGraph, program: &Program, folder: Option<&Path>) {
        let graph = &program.graph;
        for (key, signature) in meta.signatures() {
            for (role, infos) in [("input", &signature.inputs), ("output", &signature.outputs)] {
                for part in parts(infos) {
                    let dtype = part.info.and_then(|info| DType::from_number(info.dtype));
                    let user = format!("the {role} {:?} of the signature {key:?}", part.key);
                    self.tensor(graph, &user, part.tensor, dtype);
                }
            }
        }
        meta.init_op().into_iter().for_each(|name| self.tensor(graph, "the init op", name, None));
        meta.train_op().into_iter().for_each(|name| self.tensor(graph, "the train op", name, None));
        if let Some(saver) = &meta.def.saver_def {
            let names = [&saver.filename_tensor_name, &saver.restore_op_name];
            names.into_iter().for_each(|name| self.tensor(graph, "the saver", name, None));
        }
        for key in meta.def.collection_def.keys() {
            meta.node_list(key)
                .iter()
                .for_each(|name| self.tensor(graph, &format!("the collection {key:?}"), name, None));
        }
        for (tensor, file) in meta.assets() {
            self.tensor(graph, &format!("the asset {file:?}"), &tensor, None);
            if folder.is_some_and(|folder| !asset_path(folder, &file).is_some_and(|path| path.exists())) {
                self.find(Topic::Signatures, format!("the asset {file:?} is not in the folder `assets`"));
            }
        }
        let objects = meta.def.object_graph_def.iter().flat_map(|objects| &objects.nodes);
        // The session loader accepts this, but `tf.saved_model.load` does not.
        for function in program.functions().iter().filter(|_| meta.def.object_graph_def.is_some()) {
            let is_lacking = |output: &&String| {
                function.body().is_some_and(|body| body.control_results.iter().all(|(name, _)| name != *output))
            };
            for output in function.signature().definition().control_output.iter().filter(is_lacking) {
                let message = format!("{:?} gives no node for its control output {output:?}", function.name());
                self.find(Topic::Functions, message);
            }
        }
        let ids = 0..objects.clone().count() as i32;
        for child in objects.clone().flat_map(|object| &object.children).filter(|it| !ids.contains(&it.node_id)) {
            self.find(Topic::Signatures, format!("the saved object {:?} is not in the object graph", child.local_name));
        }
        for name in objects.filter_map(|object| object.kind.as_ref()).flat_map(concrete_functions) {
            if program.function(name).is_none() {
                let message = format!("a saved object calls {name:?}, which is not in the function library");
                self.find(Topic::Functions, message);
            }
        }
    }

    fn tensor(&mut self, graph: &Graph, user: &str, name: &str, dtype: Option<DType>) {
        /// Searching for a similar name reads every name in the graph.
        const HINTS: usize = 20;
        let (node, port) = split_tensor_name(name);
        let problem = match node_of(graph, name).map(|id| &graph[id]) {
            None => {
                let wants_hint = self.findings.len() < HINTS;
                let nodes = graph.present_nodes().take_while(|_| wants_hint);
                format!("is not in the graph{}", did_you_mean(node, nodes.map(|(_, node)| node.name())))
            }
            Some(node) if port.zip(node.output_count()).is_some_and(|(port, count)| port as usize >= count) => {
                format!("is not an output of that {}", node.op_name())
            }
            Some(node) => match (dtype, node.output_type(port.unwrap_or(0) as usize)) {
                // Only a warning: TensorFlow uses the tensor's dtype, and its own example models have this mismatch.
                (Some(declared), Some(own)) if declared != own => {
                    return self.warnings.push(format!("{user} is declared as {declared}, but {name:?} is {own}"));
                }
                _ => return,
            },
        };
        self.find(Topic::Signatures, format!("{user} names {name:?}, which {problem}"));
    }
}
