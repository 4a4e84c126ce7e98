//! Reads the rows of a tensor directly, where a `TensorArray` was filled with them.

use grapline_ir::{NodeId, Op, Operation, Value};

use crate::{Editor, Miss, ensure};

impl Editor<'_> {
    /// Makes a `Gather` of each of `reads`. Their flow comes from `scatter` through constant `Enter` nodes alone.
    pub fn gather_rows(&mut self, array: NodeId, scatter: NodeId, reads: &[NodeId]) -> Result<(), Miss> {
        ensure(!self.keeps_gradients(), "TensorFlow derives the array's gradient from its form")?;
        self.check_target_has(Op::Gather)?;
        let [_, _, rows, _] = self.operands(scatter)?;
        let (dtype, waits) = (self.dtype(rows)?, self.lost_waits(scatter, &[rows], &[scatter, array]));
        self.check_anchors(&waits, scatter)?;
        let controls = self.anchors(&waits, scatter);
        let name = format!("{}/rows", self[scatter].name());
        let rows = self.add_beside(scatter, &name, Operation::new(Op::Identity).with("T", dtype), &[rows], &controls);
        for &read in reads {
            let (index, flow) = (self[read].inputs()[1], self[read].inputs()[2].node);
            let enters = std::iter::successors(Some(flow), |&id| Some(self[id].inputs().first()?.node));
            let enters: Vec<_> = enters.take_while(|&id| id != scatter).collect();
            let entered = enters.into_iter().rev().fold(Value::from(rows), |outside, enter| {
                let operation = self[enter].operation().clone().with("T", dtype);
                self.add_beside(enter, &format!("{}/rows", self[enter].name()), operation, &[outside], &[]).into()
            });
            let gather = Operation::new(Op::Gather).with("Tparams", dtype).with("Tindices", grapline_ir::DType::I32);
            let controls: Vec<_> = self[read].controls().collect();
            self.turn_into(read, gather, &[entered, index], &controls);
        }
        Ok(())
    }
}
