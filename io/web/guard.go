package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// shortestToken is too long to guess, if it is random.
const shortestToken = 16

// Access says who may call the server.
type Access struct {
	// Token, if there is one, must come with every request.
	Token string
	// Hosts are the names by which the server is reached, other than localhost.
	Hosts []string
}

// ErrToken says that the token is missing or weak.
var ErrToken = fmt.Errorf("it needs a token of at least %d characters", shortestToken)

// Check refuses to open the books to other machines without a token. It looks up no name.
func (a Access) Check(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:8080", address)
	}
	for _, name := range a.Hosts {
		if name == "" || strings.ContainsAny(name, ":/*") {
			return fmt.Errorf("%q is not a host's name alone, such as usage.example.com", name)
		}
	}
	switch {
	case a.Token != "" && len(a.Token) < shortestToken:
		return fmt.Errorf("the server's token could be guessed: %w", ErrToken)
	case a.Token == "" && !isLoopback(host):
		return fmt.Errorf("other machines can reach %s, so %w", address, ErrToken)
	case a.Token == "" && len(a.Hosts) > 0:
		return fmt.Errorf("other machines can reach %s, so %w", a.Hosts[0], ErrToken)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// knowsHost keeps out a page whose own name has been pointed at this machine. An IP address cannot be.
func (a Access) knowsHost(header string) bool {
	host, _, err := net.SplitHostPort(header)
	if err != nil {
		host = strings.Trim(header, "[]")
	}
	_, notIP := netip.ParseAddr(host)
	return isLoopback(host) || a.Token != "" && notIP == nil ||
		slices.ContainsFunc(a.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

// hasToken takes a bearer token, or the password that a browser asks for.
func (a Access) hasToken(r *http.Request) bool {
	_, given, basic := r.BasicAuth()
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !basic && strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	got := sha256.Sum256([]byte(given))
	want := sha256.Sum256([]byte(a.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// fromOtherSite is true of a request that another site's page made. It could not read the answer, but
// the query would be billed.
func fromOtherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "cross-site" || site == "same-site"
}

// Trusted types make the browser refuse any text that a script would turn into HTML.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; " +
	"img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// challenge makes a browser ask for the token.
const challenge = `Basic realm="Tallyline: any name, and the token as the password", charset="UTF-8"`

func (a Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !a.knowsHost(r.Host):
			message := fmt.Sprintf("this server is not %q; use localhost, or name it with --allow-host", r.Host)
			refuse(w, &Problem{http.StatusMisdirectedRequest, "wrong_host", message})
		case a.Token != "" && !a.hasToken(r):
			header.Set("WWW-Authenticate", challenge)
			const message = "send the token as Authorization: Bearer TOKEN, or as the password"
			refuse(w, &Problem{http.StatusUnauthorized, "no_token", message})
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			refuse(w, &Problem{http.StatusMethodNotAllowed, "read_only", "this server only reads; use GET"})
		case r.ContentLength != 0:
			header.Set("Connection", "close")
			refuse(w, BadRequest("a request has no body"))
		case strings.HasPrefix(r.URL.Path, apiRoot) && fromOtherSite(r):
			refuse(w, &Problem{http.StatusForbidden, "other_site", "another site's page may not call this API"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}
