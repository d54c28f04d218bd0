package imageserver

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/fetch"
)

// longestMadeUp bounds the length of made-up content.
const longestMadeUp = 256

// Download gets an image as a host does, and checks it if checksum is a SHA-256.
// It reports whether the content was made up, and so could not be checked.
func (n *Network) Download(ctx context.Context, address, checksum string) (isMadeUp bool, err error) {
	target, err := url.Parse(address)
	if err != nil {
		return false, errors.New("the image's URL is no URL")
	}
	if _, _, served := osimage.SplitPath(target.Path); !fetch.OnLoopback(address) {
		if !served {
			// It is on a server of the user's own, which the sandbox does not contact.
			return true, nil
		}
		host := target.Scheme + "://" + target.Host
		if target, err = n.route(ctx, target); target == nil {
			return false, errors.Join(fmt.Errorf("no image server answers at %s", host), err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return false, err
	}
	// A redirect could lead off this machine.
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := direct.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("the image server answers %s for %s", response.Status, target.Path)
	}
	content, hash := bufio.NewReader(response.Body), sha256.New()
	if head, _ := content.Peek(longestMadeUp); string(head) == madeUp(checksum) { // a short image ends the peek early
		return true, nil
	}
	if _, err := io.Copy(hash, content); err != nil {
		return false, err
	}
	if found := hex.EncodeToString(hash.Sum(nil)); osimage.IsChecksum(checksum) && found != checksum {
		return false, fmt.Errorf("the image has the checksum %s, not %s", found, checksum)
	}
	return false, nil
}
