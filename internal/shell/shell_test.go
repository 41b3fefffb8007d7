package shell

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAShellReadsBackTheSameWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	random, letters := rand.New(rand.NewPCG(3, 4)), []rune("ab '\"\\$`;&|<>(){}[]*?~#!=\n\té-")
	words := []string{""}
	for range 500 {
		word := make([]rune, random.IntN(8))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		words = append(words, string(word))
	}
	command := exec.Command("sh", "-c", `printf '%s\0' `+Join(words...))
	command.Dir = t.TempDir()
	output, err := command.Output()
	if got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
		t.Errorf("the shell read %q (%v)", got, err)
	}
}
