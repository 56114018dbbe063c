package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSavedRunIsDrawnToScaleAndItsNameStaysText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "<script>.json")
	saved := "\ufeff" + `{"published": {"messages": 3000, "rate": 1500},
		"timeline": [{"seconds": 1, "publish_rate": 1000}, {"seconds": 2, "publish_rate": 2000}]}` + "\r\n"
	require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
	run, err := Read(path)
	require.NoError(t, err)
	var page strings.Builder
	require.NoError(t, Write(&page, []Run{run}))
	require.Contains(t, page.String(), `points="300,100 600,0 "`)
	require.Contains(t, page.String(), "&lt;script&gt;.json<td>1,500")
	require.Equal(t, 3, strings.Count(page.String(), "Not measured"))
}

func TestOtherFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "definitions.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"users": []}`), 0o600))
	_, err := Read(path)
	require.ErrorContains(t, err, "definitions.json is not a result of warren bench --json")
}
