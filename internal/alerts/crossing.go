package alerts

import (
	"crypto/sha256"
	"fmt"
	"math/big"

	"tallyline/internal/query"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
)

// crossing is a tenant reaching one threshold of a quota, as the webhook gets it.
type crossing struct {
	// Text names no tenant, so a chat finds no markup or mention in it.
	Text string `json:"text"`
	// ID is the same whichever run finds the crossing.
	ID        string        `json:"id"`
	Threshold config.Number `json:"threshold"`
	query.QuotaStatus
}

func crossingOf(s query.QuotaStatus, threshold config.Number) crossing {
	key := fmt.Appendf(nil, "%q %q %q %q %s %s", s.Meter, s.Tenant, s.Period, s.Unit, s.Quota, threshold)
	id := sha256.Sum256(key)
	percent := decimal.Format(new(big.Int).Mul(threshold.Units(), big.NewInt(100)), decimal.Scale)
	return crossing{
		Text: fmt.Sprintf("Tallyline: a tenant has reached %s%% of its quota of %s for %s. See the view quota_status.",
			percent, s.Meter, s.Period),
		ID:          fmt.Sprintf("quota-%x", id[:16]),
		Threshold:   threshold,
		QuotaStatus: s,
	}
}
