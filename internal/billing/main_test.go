package billing_test

import (
	"testing"

	"tallyline/internal/testkit/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m, 4) }
