package workload

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	interpreter = regexp.MustCompile(`^(python|pypy|node|nodejs|bun|deno|ruby|php|perl)[0-9.]*t?$`)
	// inlineCode is an option after which every argument belongs to the program.
	inlineCode = regexp.MustCompile(`^(-|-[a-zA-Z]*[ceEp]|-[cem].*|--(eval|print).*|eval)$`)
	scriptFile = regexp.MustCompile(`\.(py|pyz|[cm]?[jt]sx?|rb|php|pl)$`)
	plainName  = regexp.MustCompile(`^[\pL\pN_.@+-]+$`)

	optionsWithValue = []string{"-W", "-X", "-r", "--require", "--import", "--loader"}
)

// scriptName returns the script or module that an interpreter runs, or "".
// Arguments can hold secrets, so only the word in the script's position is
// considered, and after an option only if it is named like a script.
func scriptName(executable string, args []string) string {
	if !interpreter.MatchString(executable) {
		return ""
	}
	afterOption := false
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-m" && i+1 < len(args):
			return plainBase(args[i+1])
		case inlineCode.MatchString(arg):
			return ""
		case slices.Contains(optionsWithValue, arg):
			i++
		case strings.HasPrefix(arg, "-"):
			afterOption = true
		case arg == "run" && (executable == "bun" || executable == "deno"):
		case afterOption && !scriptFile.MatchString(arg):
			return ""
		default:
			return plainBase(arg)
		}
	}
	return ""
}

func plainBase(file string) string {
	if name := path.Base(file); name != "." && plainName.MatchString(name) {
		return name
	}
	return ""
}
