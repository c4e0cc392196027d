"""The figures of the two papers that spadelab is built on."""
