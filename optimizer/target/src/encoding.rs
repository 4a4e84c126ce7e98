//! A target's requirements on how a node is serialized, which do not affect what it computes.

use grapline_ir::{Attr, Constant, Graph, Op, Operation};
use grapline_proto::pb;
use prost::Message;

use crate::{Limit, Objection, Target, is_default, is_hint};

/// A constant larger than this is rejected rather than expanded.
const MAX_DENSE_BYTES: usize = 256 << 20;

impl Target {
    pub(super) fn encoding_objection(&self, operation: &Operation) -> Option<Objection<'_>> {
        let is_violated = |name: &str, limit: &Limit| match limit {
            Limit::Unknown => operation.explicit_attr(name).is_some(),
            Limit::Required | Limit::OneOf(_) => {
                operation.explicit_attr(name).is_none() && operation.attr(name).is_some()
            }
            Limit::Constant | Limit::Computed | Limit::Ranks(_) => false,
        };
        let violation = self.limits(operation).iter().find(|(name, limit)| is_violated(name, limit));
        let violation = violation.map(|(name, limit)| Objection::Limit(name, limit));
        violation.or_else(|| self.sparse_value(operation).map(|_| Objection::SparseConstant))
    }

    /// Leaves out the attrs that the target does not know, and writes out the attrs and elements that it needs.
    #[doc(hidden)]
    pub fn encode_attrs(&self, graph: &mut Graph) {
        let violation = graph.nodes().filter(|(_, node)| self.encoding_objection(node).is_some());
        for id in Vec::from_iter(violation.map(|(id, _)| id)) {
            graph.edit_attrs(id, |operation| self.encode_operation(operation));
        }
    }

    fn encode_operation(&self, operation: &mut Operation) {
        for (name, limit) in self.limits(operation) {
            match (limit, operation.attr(name)) {
                (Limit::Unknown, Some(value)) if is_default(operation, name, value) || is_hint(name) => {
                    operation.retain_attrs(|attr| attr.name() != name);
                }
                (Limit::Required | Limit::OneOf(_), Some(value)) if operation.explicit_attr(name).is_none() => {
                    operation.set_attr(Attr::new(name, value.clone()));
                }
                _ => {}
            }
        }
        if let Some(value) = self.sparse_value(operation).and_then(dense) {
            operation.set_attr(Attr::new("value", value.into()));
        }
    }

    /// The value of a constant of several plain elements that are not stored as raw bytes.
    fn sparse_value<'a>(&self, operation: &'a Operation) -> Option<&'a Constant> {
        let value = (self.dense_constants && operation.op() == Op::Const).then(|| operation.tensor("value"))??;
        (value.count() > 1 && value.dtype().size().is_some() && !value.has_raw_bytes()).then_some(value)
    }
}

fn dense(value: &Constant) -> Option<Constant> {
    let dim = value.shape().iter().map(|&size| pb::tensor_shape_proto::Dim { size: size as i64, ..Default::default() });
    let proto = pb::TensorProto {
        dtype: value.dtype().number(),
        tensor_shape: Some(pb::TensorShapeProto { dim: dim.collect(), unknown_rank: false }),
        tensor_content: value.to_tensor(MAX_DENSE_BYTES).ok()?.bytes()?.clone(),
        ..Default::default()
    };
    Constant::parse(proto.encode_to_vec().into())
}
