package apiserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"path"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// batch keeps a transaction within etcd's limits of 128 operations and 1.5 MiB.
const batch = 50

// Object is a built-in object with its kind and apiVersion set.
type Object interface {
	runtime.Object
	metav1.Object
}

// Store writes objects straight into etcd as the server would, status and all, and unchecked. That takes a second for
// what takes minutes through the API. prefix is the server's name for their kind, such as "pods" or "minions".
func (s Server) Store(t testing.TB, prefix string, objects iter.Seq[Object]) {
	t.Helper()
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	var puts []map[string]put
	commit := func() {
		body, err := json.Marshal(map[string][]map[string]put{"success": puts})
		must(t, err)
		must(t, s.etcdRequest(t.Context(), "/v3/kv/txn", body))
		puts = nil
	}
	for object := range objects {
		value, err := runtime.Encode(protobuf.NewSerializer(nil, nil), object)
		must(t, err)
		key := path.Join("/registry", prefix, object.GetNamespace(), object.GetName())
		if puts = append(puts, map[string]put{"requestPut": {[]byte(key), value}}); len(puts) == batch {
			commit()
		}
	}
	if len(puts) > 0 {
		commit()
	}
}

func (s Server) etcdRequest(ctx context.Context, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.etcd+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("etcd answered %s: %s", response.Status, answer)
	}
	return err
}
