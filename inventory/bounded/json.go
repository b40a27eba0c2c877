package bounded

// SizeOfJSON measures JSON without decoding it, and allocates nothing. If text
// is not valid, no decoder gets more values out of it than are counted.
func SizeOfJSON(text []byte) Size {
	size := Size{Bytes: len(text)}
	valueIsDue := true
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case ' ', '\t', '\r', '\n', ']', '}':
			continue
		case ',', ':':
			valueIsDue = true
			continue
		}
		if valueIsDue {
			size.Values++
		}
		valueIsDue = text[i] == '[' || text[i] == '{'
		if text[i] == '"' {
			i = endOfString(text, i)
		}
	}
	return size
}

func endOfString(text []byte, start int) int {
	i := start + 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}
