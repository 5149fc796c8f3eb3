from mcpy.testing import Conformance


class TestSample(Conformance):
    accel = "sample"
    kernel = "src/saxpy.sample"
    tool_variable = "SAMPLE_COMPILER"

    def has_device_code(self, path):
        return b"sample device code" in path.read_bytes()
