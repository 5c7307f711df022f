package console

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

type backend struct {
	reader
	inputs Inputs
	// apiServer has no credential.
	apiServer *rest.Config
	formats   []format.Format
}

// Backend returns the console plugin's files and its API. Of apiServer it uses the address and the CA, and never the
// credential.
func Backend(apiServer *rest.Config, formats []format.Format, inputs Inputs, opts Options) http.Handler {
	b := backend{newReader(opts), inputs, rest.AnonymousClientConfig(apiServer), formats}
	b.apiServer.WarningHandler = rest.NoWarnings{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.Handle("GET /api/v1/matrix", b.asCaller(b.matrix))
	mux.Handle("GET /api/v1/downloads/{format}", b.asCaller(b.download))
	mux.HandleFunc("GET /{file}", serveBundle)
	return guarded(mux)
}

func (b backend) asCaller(serve func(http.ResponseWriter, *http.Request, *kube.Client) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		config, err := b.configOf(r.Header)
		if err == nil {
			err = serve(w, r, &kube.Client{Config: config})
		}
		if err == nil {
			return
		}
		if statusOf(err) == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.WriteHeader(statusOf(err))
		_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()}) // the key that the console looks for
	})
}

// configOf returns the caller's own connection. The console's "Impersonate user" is passed on, since the page would
// otherwise show an administrator what that user cannot see. The API server decides whether the token may do so.
func (b backend) configOf(header http.Header) (*rest.Config, error) {
	words := strings.Fields(header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return nil, refuse(http.StatusUnauthorized, "the request has no bearer token")
	}
	config := rest.CopyConfig(b.apiServer)
	config.BearerToken = words[1]
	config.Impersonate = rest.ImpersonationConfig{
		UserName: header.Get(authenticationv1.ImpersonateUserHeader),
		Groups:   header.Values(authenticationv1.ImpersonateGroupHeader),
	}
	return config, nil
}

// given returns the server's own inputs, with the caller's cluster.
func (b backend) given(client *kube.Client) Source {
	inputs := b.inputs
	inputs.Client = client
	return inputs.Fixed
}

func (b backend) matrix(w http.ResponseWriter, r *http.Request, client *kube.Client) error {
	err := b.answer(r.Context(), w, b.given(client), func(found format.Subject) ([]byte, error) {
		return json.Marshal(viewOf(found.Page, b.formats))
	})
	if errors.Is(err, errNoNodes) {
		return json.NewEncoder(w).Encode(emptyView())
	}
	return err
}

func (b backend) download(w http.ResponseWriter, r *http.Request, client *kube.Client) error {
	name := r.PathValue("format")
	i := slices.IndexFunc(b.formats, func(f format.Format) bool { return f.Name == name })
	if i < 0 {
		return refuse(http.StatusNotFound, "%q is not one of the formats: %s", name, strings.Join(namesOf(b.formats), ", "))
	}
	return b.answer(r.Context(), w, b.given(client), func(found format.Subject) ([]byte, error) {
		file, err := downloadOf(b.formats[i], found)
		if err != nil {
			return nil, err
		}
		return json.Marshal(file)
	})
}
