//! Property tests of reading and writing, with a fixed seed.

use bytes::Bytes;
use grapline_proto::pb;
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use prost::Message;

use crate::{SAMPLE, binary, decode, touch_every_node};

/// Graphs with no cycle, whose nodes are in any order.
fn graphs() -> impl Strategy<Value = Vec<pb::NodeDef>> {
    let node = ("AddN|Split|Custom", "|/cpu:0", vec((any::<Index>(), "|:1|:12"), 0..4), vec(any::<Index>(), 0..3));
    let nodes = vec(node, 1..20).prop_map(|nodes| {
        let nodes = nodes.into_iter().enumerate().map(|(position, (op, device, data, controls))| {
            // No node is named `n0`.
            let earlier = |index: &Index| index.index(position + 1);
            let controls: std::collections::BTreeSet<_> = controls.iter().map(earlier).collect();
            let data = data.iter().map(|(index, port)| format!("n{}{port}", earlier(index)));
            let input = data.chain(controls.iter().map(|source| format!("^n{source}"))).collect();
            pb::NodeDef { name: format!("n{}", position + 1), op, device, input, ..Default::default() }
        });
        nodes.collect::<Vec<_>>()
    });
    nodes.prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(500) })]

    #[test]
    fn a_graph_is_written_as_read_or_sorted_once_edited(node in graphs()) {
        let file = Bytes::from(pb::GraphDef { node: node.clone(), ..Default::default() }.encode_to_vec());
        let mut program = decode(&file).unwrap();
        prop_assert_eq!(program.encode().into_bytes(), file);

        touch_every_node(&mut program);
        let written = pb::GraphDef::decode(program.encode().into_bytes()).unwrap().node;
        prop_assert!(written.len() == node.len() && node.iter().all(|each| written.contains(each)));
        for (position, each) in written.iter().enumerate() {
            let mut sources = each.input.iter().filter_map(|input| input.trim_start_matches('^').split(':').next());
            prop_assert!(sources.all(|source| written[position..].iter().all(|later| later.name != source)));
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_can_be_written_and_read_again(patches in vec((any::<Index>(), any::<u8>()), 1..3)) {
        let mut file = binary(SAMPLE).to_vec();
        patches.into_iter().for_each(|(place, byte)| *place.get_mut(&mut file) = byte);
        if let Ok(mut program) = decode(&file.into()) {
            touch_every_node(&mut program);
            let again = decode(&program.encode().into_bytes()).unwrap();
            prop_assert_eq!(again.graph.node_count(), program.graph.node_count());
        }
    }
}
