package kube

import (
	"fmt"

	"k8s.io/client-go/rest"
)

// Anonymous resolves the flags to the API server's address and CA, for a server that acts with its callers' tokens.
// It makes no request.
func (f *Flags) Anonymous() (*rest.Config, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	if !rest.IsConfigTransportTLS(*config) || config.Insecure {
		return nil, fmt.Errorf("other people's tokens go only to an API server whose certificate is checked, "+
			"and that of %s would not be", (&Client{Config: config}).Server())
	}
	config = rest.AnonymousClientConfig(config)
	if _, err := rest.TLSConfigFor(config); err != nil {
		return nil, wrapKubeconfig(err)
	}
	return config, nil
}
