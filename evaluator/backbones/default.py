"""The default backbone's name. It stands apart from `spec`, so that `--help` can show it without importing pydantic."""

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
