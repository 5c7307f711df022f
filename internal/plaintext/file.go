package plaintext

import (
	"fmt"
	"os"
)

// ReadFile is ReadAll for a path, which its errors name.
func ReadFile(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := ReadAll(file, limit)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
