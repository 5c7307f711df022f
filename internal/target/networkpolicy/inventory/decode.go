package inventory

import "encoding/json"

// UnmarshalJSON implements json.Unmarshaler. OLM installs a bundle where it is told to, whatever namespace its manifest
// names: operator-sdk writes "placeholder".
func (csv *bundle) UnmarshalJSON(text []byte) error {
	type plain bundle
	err := json.Unmarshal(text, (*plain)(csv))
	if csv.UID == "" && csv.Status.Phase == "" {
		csv.Namespace = ""
	}
	return err
}
