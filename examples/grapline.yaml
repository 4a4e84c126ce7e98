# yaml-language-server: $schema=../docs/grapline.schema.json
version: 1
defaults: {verify: true}
models:
  - {path: "*.pb", out: "../target/models/{name}.pb"}
