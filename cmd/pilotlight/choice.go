package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// choiceFlag adds a flag that takes one of a few words, and completes them.
// Any other word is refused while the flags are parsed, and so before anything is done.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, words ...T) {
	c := &choice{words: texts(words), value: string(*value), take: func(word string) { *value = T(word) }}
	c.addTo(cmd, name, shorthand, usage)
}

// choicesFlag is like choiceFlag, but may be repeated or given several words with commas between.
func choicesFlag[T ~string](cmd *cobra.Command, values *[]T, name, usage string, words ...T) {
	c := &choice{words: texts(words), several: true, take: func(word string) { *values = append(*values, T(word)) }}
	c.addTo(cmd, name, "", usage)
}

type choice struct {
	words   []string
	several bool
	value   string
	take    func(string)
}

func (c *choice) addTo(cmd *cobra.Command, name, shorthand, usage string) {
	cmd.Flags().VarP(c, name, shorthand, usage+": "+c.alternatives())
	completeFlag(cmd, name, c.complete)
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		if !slices.Contains(c.words, word) || !c.several && word != text {
			return errors.New("use " + c.alternatives())
		}
		c.take(word)
	}
	c.value = text
	return nil
}

func (c *choice) alternatives() string {
	last := len(c.words) - 1
	return strings.Join(c.words[:last], ", ") + " or " + c.words[last]
}

func (c *choice) complete(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var earlier string
	if c.several {
		earlier = typed[:strings.LastIndex(typed, ",")+1]
	}
	return offer(collect.Map(c.words, func(word string) string { return earlier + word }), nil, typed)
}
