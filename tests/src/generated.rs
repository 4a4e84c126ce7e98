//! Seeded graphs that are dense in what the rules look for, and that run on any input.

use fastrand::Rng;
use grapline_ir::{Bool, Tensor};

const HEAD: &str = "fn scaled(a: f32, b: f32)
product = Mul(a, b)
same = Identity(product)
return same
fn negated(a: f32, b: f32)
minus = Neg(a)
return minus
fn goes(count: i32, a: f32)
is_less = Less(count, 2)
return is_less
fn step(count: i32, a: f32)
next = AddV2(count, 1)
half = Mul(a, 0.5)
return next, half
x = Placeholder f32[?,3]
z = Placeholder f32[3,3]
p = Placeholder bool[]
c = f32[3,3]:~";

/// Each makes the 3 by 3 matrix `$y` from earlier ones, `$a` and `$b`. `$k` is a constant that broadcasts to that
/// shape, `$p` a condition, and `$f` and `$g` are functions of one and of two arguments.
const STEPS: &[&str] = &[
    "$y = $f($a)",
    "$y/in = $f($a)\n$y = $f($y/in)",
    "$y = $g($a, $b)",
    "$y = $g($a, $k)",
    "$y = $g($k, $a)",
    "$y/in = $g($a, $k)\n$y = $g($y/in, $k)",
    "$y/one = $g($a, $b)\n$y/two = $g($a, $b)\n$y = AddN($y/one, $y/two, $a)",
    "$y = Identity($a) ^$b",
    "$y = RealDiv($a, 4.0)",
    "$y = Transpose($a, [1,0])",
    "$y/in = Transpose($a, [1,0])\n$y/on = $f($y/in)\n$y = Transpose($y/on, [1,0])",
    "$y/in = Transpose($a, [1,0])\n$y = MatMul($y/in, c)",
    "$y/in = MatMul($a, f32[3,3]:~)\n$y/on = BiasAdd($y/in, f32[3]:~)\n$y = $g($y/on, $k)",
    "$y/in = Reshape($a, [-1])\n$y/on = $f($y/in)\n$y/shape = Shape($b)\n$y = Reshape($y/on, $y/shape)",
    "$y/in = ExpandDims($a, 0)\n$y = Squeeze($y/in) {squeeze_dims=[0]}",
    "$y/in = Sum($a, [1])\n$y/on = Reshape($y/in, [3,1])\n$y = $g($b, $y/on)",
    "$y/in = ConcatV2($a, $b, 0)\n$y/on = Split(0, $y/in) {num_split=2}\n$y = Identity($y/on:1)",
    "$y/in = Unpack($a) {num=3}\n$y = Pack($y/in, $y/in:1, $y/in:2)",
    "$y/in = Cast($a) {DstT=f64}\n$y = Cast($y/in) {DstT=f32}",
    "$y/shape = Shape($a)\n$y/in = Fill($y/shape, 1.0)\n$y = $g($y/in, $b)",
    "$y/in = ZerosLike($a)\n$y = $g($b, $y/in)",
    "$y = SelectV2($p, $a, $b)",
    "$y = PartitionedCall($a, $b) {f=scaled}",
    "$y = If($p, $a, $b) {then_branch=scaled, else_branch=negated, Tout=[f32]}",
    "$y/in = While(0, $a) {cond=goes, body=step}\n$y = Identity($y/in:1)",
    "$y/in = Switch($a, $p)\n$y/no = $f($y/in)\n$y/yes = $g($y/in:1, $k)\n$y = Merge($y/no, $y/yes)",
];

const CHOICES: [(&str, &[&str]); 4] = [
    ("$f", &["Neg", "Neg", "Abs", "Relu", "Relu6", "Tanh", "Square", "Identity", "StopGradient"]),
    ("$g", &["AddV2", "AddV2", "Sub", "Mul", "Mul", "Maximum"]),
    ("$k", &["0.0", "-0.0", "1.0", "-1.0", "0.3", "f32[3]:~", "f32[3,3]:1.0", "f32[3,1]:0.0", "c"]),
    ("$p", &["p", "p", "true", "false"]),
];

/// In the notation of the rule cases.
pub fn graph(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (mut lines, mut matrices) = (vec![HEAD.to_owned()], ["c", "z", "x"].map(String::from).to_vec());
    for number in 0..rng.usize(3..14) {
        let mut step = STEPS[rng.usize(..STEPS.len())].replace("$y", &format!("y{number}"));
        for (hole, choices) in CHOICES {
            // Many rules match only when the same op or constant occurs twice.
            step = step.replacen(hole, choices[rng.usize(..choices.len())], rng.usize(..2));
            step = step.replace(hole, choices[rng.usize(..choices.len())]);
        }
        let [a, b] = [matrices.len() - 2, 0].map(|first| &matrices[rng.usize(first..matrices.len())]);
        lines.push(step.replace("$a", a).replace("$b", b));
        matrices.push(format!("y{number}"));
    }
    let last = matrices.pop().unwrap_or_default();
    lines.push(format!("fetch {last} {}", matrices[rng.usize(3..matrices.len())]));
    lines.join("\n")
}

/// A tensor for each placeholder, with elements that are drawn from `values`.
pub fn feeds(rng: &mut Rng, values: &[f32], condition: bool) -> [(&'static str, Tensor); 3] {
    let mut matrix = || {
        let elements = Vec::from_iter((0..9).map(|_| values[rng.usize(..values.len())]));
        Tensor::vector(elements).reshaped(&[3, 3]).expect("it has 9 elements")
    };
    [("x", matrix()), ("z", matrix()), ("p", Tensor::scalar(Bool::from(condition)))]
}
