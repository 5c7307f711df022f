package lab_test

import (
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/lab"
)

func TestValidateNamesEveryBadFlag(t *testing.T) {
	err := lab.Config{
		Flavour: "okd", Nodes: 2, Version: "1.20.0", ProxyMode: "ipvs", Filter: "gcp", APIPort: 70000,
	}.Validate()
	if err == nil {
		t.Fatal("a config with six mistakes is valid")
	}
	for _, want := range []string{
		`--flavour: "okd"`,
		"--nodes: 2", `--version: "1.20.0"`, `--proxy-mode: "ipvs"`, `--filter: "gcp"`, "--api-port: 70000",
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q:\n%v", want, err)
		}
	}
}

func TestValidateAcceptsEveryOptionTogether(t *testing.T) {
	config := lab.Config{
		Flavour: lab.OpenShift,
		Nodes:   3, Version: lab.NewVersion, ProxyMode: "nftables", DualStack: true, Filter: "aws", APIPort: 65535,
	}
	if err := config.Validate(); err != nil {
		t.Error(err)
	}
}
