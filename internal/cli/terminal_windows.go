package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// A Windows console prints escape codes as they are until it is asked not to.
func understandsEscapes(file *os.File) bool {
	var mode uint32
	handle := windows.Handle(file.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil && windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
