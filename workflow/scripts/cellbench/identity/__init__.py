"""What was measured: libraries, sources, binaries, inputs, trees and the machine."""
