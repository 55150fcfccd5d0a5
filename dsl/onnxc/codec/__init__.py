"""The IR to protobuf's bytes and back, losing nothing."""
