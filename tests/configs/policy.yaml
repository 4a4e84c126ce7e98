version: 1
target: tf2
banned_ops: [PyFunc, "Print*"]
max_ops: 100
max_bytes: 20 MB
optimized: true
