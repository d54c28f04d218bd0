// Package marker makes secrets for tests, and finds them again however they
// are encoded. It shares no code with what hides them.
package marker

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	// Word is in every secret. No escaping changes it.
	Word = "Zq7marker4Xk"
	// Number is for a secret that is written as one.
	Number = "73914682057"
)

// Text returns a secret that JSON, YAML, HTML, URLs and shells each have to escape.
func Text(tag string) string { return `p"'\<&%é ` + Word + tag + `/+=#$` }

// URL returns an address with Text as its password.
func URL(tag, rest string) string {
	return "http://" + url.UserPassword("operator", Text(tag)).String() + "@" + rest
}

// Plant fills a YAML text with secrets that differ by tag: $TEXT, $URL, $WORD and $NUMBER. It puts the salt for $SALT.
func Plant(text, tag, salt string) string {
	return strings.NewReplacer(
		"$TEXT", strconv.Quote(Text(tag)), "$URL", strconv.Quote(URL(tag, "proxy.example.net:3128")),
		"$WORD", Word+tag, "$NUMBER", Number+strconv.Itoa(int(tag[0])), "$SALT", strconv.Quote(salt),
	).Replace(text)
}

// layers is how many encodings may lie over each other.
const layers = 5

var (
	base64Run = regexp.MustCompile(`[\w+/-]{14,}(?:\r?\n *[\w+/-]+)*`)
	hexRun    = regexp.MustCompile(`[0-9a-fA-F]{22,}`)
	byteList  = regexp.MustCompile(`(?:(?:0x[0-9a-f]{2}|\d{1,3}),? ){10,}\w+`)
	escape    = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	quoted    = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
	gzipStart = []byte{0x1f, 0x8b, 0x08}
)

// Find says where and how content holds a marker, or returns "". Tar needs no decoding.
func Find(content []byte) string { return find(content, layers) }

func find(content []byte, depth int) string {
	if !hasText(content) && !bytes.Contains(content, gzipStart) {
		return ""
	}
	for _, marker := range []string{Word, strings.ToLower(Word), strings.ToUpper(Word), Number, Number[:1] + "." + Number[1:]} {
		if at := bytes.Index(content, []byte(marker)); at >= 0 {
			return fmt.Sprintf("%q", content[max(0, at-160):min(len(content), at+60)])
		}
	}
	if depth == 0 {
		return ""
	}
	for encoding, decode := range map[string]func([]byte) [][]byte{"base64": fromBase64, "hex": fromHex, "bytes": fromList, "percents": unescape, "quotes": unquote, "gzip": gunzip} {
		for _, decoded := range decode(content) {
			if found := find(decoded, depth-1); found != "" {
				return encoding + " of " + found
			}
		}
	}
	return ""
}

// hasText spares the noise that most runs decode to: it has too few letters in a row for a marker in any form.
func hasText(content []byte) bool {
	run := 0
	for _, b := range content {
		if run++; b < ' ' || b > '~' {
			run = 0
		} else if run == len(Number) {
			return true
		}
	}
	return false
}

func fromBase64(content []byte) (all [][]byte) {
	standard := strings.NewReplacer("-", "+", "_", "/", " ", "", "\n", "", "\r", "")
	for _, run := range base64Run.FindAll(content, -1) {
		text := standard.Replace(string(run))
		// The run may begin with letters that are no part of it.
		for skip := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(text[skip:]) // a stray last letter spoils nothing before it
			all = append(all, decoded)
		}
	}
	return all
}

func fromHex(content []byte) (all [][]byte) {
	for _, run := range hexRun.FindAll(content, -1) {
		for skip := range 2 {
			decoded, _ := hex.DecodeString(string(run[skip:])) // nor does an odd length
			all = append(all, decoded)
		}
	}
	return all
}

// fromList reads bytes as Go prints them.
func fromList(content []byte) (all [][]byte) {
	for _, run := range byteList.FindAll(content, -1) {
		var decoded []byte
		for number := range strings.FieldsSeq(string(run)) {
			b, _ := strconv.ParseUint(strings.TrimSuffix(number, ","), 0, 8) // what is no byte is no part of a marker
			decoded = append(decoded, byte(b))
		}
		all = append(all, decoded)
	}
	return all
}

func unescape(content []byte) [][]byte {
	if !escape.Match(content) {
		return nil
	}
	return [][]byte{escape.ReplaceAllFunc(bytes.ReplaceAll(content, []byte("+"), []byte(" ")), func(e []byte) []byte {
		b, _ := hex.DecodeString(string(e[len(e)-2:])) // the pattern has checked it
		return b
	})}
}

func unquote(content []byte) (all [][]byte) {
	for _, text := range quoted.FindAll(content, -1) {
		if decoded, err := strconv.Unquote(string(text)); err == nil && bytes.ContainsRune(text, '\\') {
			all = append(all, []byte(decoded))
		}
	}
	return all
}

func gunzip(content []byte) (all [][]byte) {
	for at := bytes.Index(content, gzipStart); at >= 0; at = bytes.Index(content, gzipStart) {
		if r, err := gzip.NewReader(bytes.NewReader(content[at:])); err == nil {
			decoded, _ := io.ReadAll(r) // what follows the stream is an error
			all = append(all, decoded)
		}
		content = content[at+1:]
	}
	return all
}
