"""Jobs that need a ModelProto: transforming, running, testing, comparing, drawing, exporting."""
