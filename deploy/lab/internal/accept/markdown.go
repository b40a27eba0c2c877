package accept

import (
	"fmt"
	"strings"
	"time"
)

// A GitHub issue holds 65,536 characters. These are in bytes.
const (
	maxReport = 60_000
	maxDetail = 2_000
	maxLog    = 5_000
	maxLine   = 400
)

// Markdown returns the report, fit for a public bug tracker.
func (r *Report) Markdown() string {
	var out strings.Builder
	verdict := passed
	if r.Failed() {
		verdict = failed
	}
	fmt.Fprintf(&out, "## `make accept` %s\n\n%d passed, %d failed, %d skipped.\n\n", verdict, r.count(passed), r.count(failed),
		r.count(skipped))
	for _, f := range r.Facts {
		fmt.Fprintf(&out, "- **%s:** %s\n", f.Name, shorten(strings.Join(strings.Fields(redact(f.Value)), " ")))
	}

	out.WriteString("\n| Result | Check | Time, or why not |\n|---|---|---|\n")
	for _, result := range r.Results {
		remark := result.Took.Round(time.Second).String()
		if result.Outcome == skipped {
			remark = result.Detail
		}
		fmt.Fprintf(&out, "| %s | %s | %s |\n", result.Outcome, result.Claim, remark)
	}
	for _, result := range r.Results {
		if result.Outcome == failed {
			fmt.Fprintf(&out, "\n### Failed: %s\n\n%s", result.Claim, codeBlock(result.Detail, maxDetail))
		}
	}
	if r.Notes != nil {
		fmt.Fprintf(&out, "\n### Notes\n\n%s", codeBlock(strings.Join(r.Notes, "\n"), maxDetail))
	}
	if r.Images != nil {
		out.WriteString(folded("images", strings.Join(r.Images, "\n"), maxLog))
	}
	for i, log := range r.Logs {
		// What a short log leaves of its share goes to the later ones.
		const frame = 200
		share := (maxReport-out.Len())/(len(r.Logs)-i) - frame
		out.WriteString(folded(log.Title, log.Text, min(share, maxLog)))
	}
	return out.String()
}

func folded(title, text string, limit int) string {
	return fmt.Sprintf("\n<details><summary>%s</summary>\n\n%s\n</details>\n", title, codeBlock(text, limit))
}

// codeBlock has as many of the last lines as fit the limit. It redacts first, since half a secret would not be recognised.
func codeBlock(text string, limit int) string {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(redact(text), "```", "'''")), "\n")
	kept := ""
	for i := len(lines) - 1; i >= 0; i-- {
		line := shorten(lines[i]) + "\n"
		if len(kept)+len(line) > limit {
			kept = fmt.Sprintf("[%d lines left out]\n%s", i+1, kept)
			break
		}
		kept = line + kept
	}
	return "```text\n" + kept + "```\n"
}

// shorten keeps both ends of a line, since a wrapped error has its cause last.
func shorten(line string) string {
	if len(line) > maxLine {
		line = line[:maxLine/2] + " … " + line[len(line)-maxLine/2:]
	}
	return strings.ToValidUTF8(line, "")
}
